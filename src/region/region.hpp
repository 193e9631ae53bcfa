#pragma once

// How every layer names data: an object, and some of its bytes.

#include "support/nofail.hpp"

#include <algorithm>
#include <cstdint>

namespace clsched::region {

/// A data object. Each `Buffer` is one, and has its home in the library's memory.
enum class DataId : std::uint64_t {};
/// The application's memory is a single object, whose offsets are addresses, since its arrays may
/// overlap in any way.
inline constexpr DataId user_memory{0};

/// [begin, end), of bytes or of indices.
struct Interval {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    [[nodiscard]] std::uint64_t size() const { return end - begin; }
    [[nodiscard]] bool empty() const { return begin >= end; }
    friend bool operator==(const Interval&, const Interval&) = default;
};

/// The least interval that holds both.
inline Interval hull(Interval a, Interval b) {
    if (a.empty() || b.empty()) {
        return a.empty() ? b : a;
    }
    return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

/// Bytes [begin, end) of a data object, which may be none.
struct Region {
    DataId data{};
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    [[nodiscard]] std::uint64_t size() const { return end - begin; }
    [[nodiscard]] bool empty() const { return begin >= end; }
    [[nodiscard]] bool contains(const Region& other) const {
        return data == other.data && begin <= other.begin && other.end <= end;
    }
    [[nodiscard]] bool overlaps(const Region& other) const { return !(*this & other).empty(); }

    friend Region operator&(const Region& a, const Region& b) {
        const std::uint64_t first = std::max(a.begin, b.begin);
        return {a.data, first, a.data == b.data ? std::max(first, std::min(a.end, b.end)) : first};
    }
    friend bool operator==(const Region&, const Region&) = default;
};

using Regions = nofail::small_vector<Region, 4>;

/// Equal regions at equal distances, none touching the next: planes' slices, or a matrix's columns.
/// It is a range of those regions.
struct Rect {
    class Iterator {
    public:
        Iterator(const Rect& rect, std::uint64_t row) : rect_(&rect), row_(row) {}
        Region operator*() const { return rect_->row(row_); }
        void operator++() { ++row_; }
        friend bool operator==(const Iterator&, const Iterator&) = default;

    private:
        const Rect* rect_;
        std::uint64_t row_;
    };

    Region first;
    std::uint64_t rows = 1;
    std::uint64_t pitch = 0;
    /// The last of several rows may be cut short here, by the end of its array.
    std::uint64_t limit = UINT64_MAX;

    [[nodiscard]] Region row(std::uint64_t number) const {
        return {first.data, first.begin + (number * pitch),
                std::min(first.end + (number * pitch), limit)};
    }
    /// How many of the rows are as long as the first.
    [[nodiscard]] std::uint64_t full_rows() const {
        return rows - (row(rows - 1).size() < first.size() ? 1 : 0);
    }
    [[nodiscard]] Region hull() const {
        return empty() ? first : Region{first.data, first.begin, row(rows - 1).end};
    }
    [[nodiscard]] std::uint64_t size() const {
        return ((rows - 1) * first.size()) + row(rows - 1).size();
    }
    [[nodiscard]] bool empty() const { return first.empty(); }
    [[nodiscard]] Iterator begin() const { return {*this, 0}; }
    [[nodiscard]] Iterator end() const { return {*this, empty() ? 0 : rows}; }
    friend bool operator==(const Rect&, const Rect&) = default;
};

using Rects = nofail::small_vector<Rect, 4>;

/// The same bytes in as few rects as are quickly found. The regions are in order, and apart.
Rects to_rects(const Regions& regions);

inline Region all_of(DataId data) {
    return {data, 0, UINT64_MAX};
}

inline Region in_user_memory(const void* address, std::uint64_t bytes) {
    const auto begin = reinterpret_cast<std::uintptr_t>(address);
    return {user_memory, begin, begin + bytes};
}

/// What some work does to one data object. Reads may be rounded outward. Writes may not, or one
/// chunk's download would overwrite its neighbour's results.
struct Footprint {
    DataId data{};
    Interval may_read;
    Interval may_write;
    /// Within `may_write`.
    Interval must_write;
    /// Those three repeat in each of this many planes.
    std::uint64_t planes = 1;
    std::uint64_t pitch = 0;
    /// As in `Rect`.
    std::uint64_t limit = UINT64_MAX;

    /// The bytes that must be valid beforehand: those read, and those that may be left as they are.
    [[nodiscard]] Rect inputs() const { return {input(), planes, pitch, limit}; }
    [[nodiscard]] Rect outputs() const { return {output(), planes, pitch, limit}; }
    /// The same in the first plane, which for a whole job is the only one.
    [[nodiscard]] Region input() const {
        return at(may_write == must_write ? may_read : hull(may_read, may_write));
    }
    [[nodiscard]] Region output() const { return at(may_write); }
    /// The bytes that need memory: a kernel reaches all planes through one pointer.
    [[nodiscard]] Region bounds() const {
        return Rect{at(hull(may_read, may_write)), planes, pitch, limit}.hull();
    }

private:
    [[nodiscard]] Region at(Interval bytes) const { return {data, bytes.begin, bytes.end}; }
};

using Footprints = nofail::small_vector<Footprint, 4>;

} // namespace clsched::region
