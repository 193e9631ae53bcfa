#pragma once

#include <clsched/detail/count.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace clsched {

/// The work-items of a job, in one to three dimensions. A negative size throws `Error`.
class Range {
public:
    template <detail::Integer X>
    Range(X nx) : size_{side(nx), 1, 1}, dimensions_(1) {}

    template <detail::Integer X, detail::Integer Y>
    Range(X nx, Y ny) : size_{side(nx), side(ny), 1}, dimensions_(2) {}

    template <detail::Integer X, detail::Integer Y, detail::Integer Z>
    Range(X nx, Y ny, Z nz) : size_{side(nx), side(ny), side(nz)}, dimensions_(3) {}

    /// Sets the work-group size, which must divide the range unless it is `padded`.
    /// Dimensions left out are 1.
    template <detail::Integer X, detail::Integer Y = int, detail::Integer Z = int>
    [[nodiscard]] Range local(X lx, Y ly = 1, Z lz = 1) const {
        Range result = *this;
        result.local_ = {group_side(lx), group_side(ly), group_side(lz)};
        return result;
    }

    /// Makes the indices start here rather than at 0, as OpenCL's global offset does.
    template <detail::Integer X, detail::Integer Y = int, detail::Integer Z = int>
    [[nodiscard]] Range offset(X ox, Y oy = 0, Z oz = 0) const {
        Range result = *this;
        result.offset_ = {start(ox), start(oy), start(oz)};
        return result;
    }

    /// Rounds the launch up to whole work-groups, for a kernel that checks its own bounds.
    [[nodiscard]] Range padded() const {
        Range result = *this;
        result.padded_ = true;
        return result;
    }

    /// Makes `parallel_for` cut it along this dimension, counted from 0.
    template <detail::Integer D>
    [[nodiscard]] Range split(D dimension) const {
        if (detail::count(dimension, 0, "a Range's split dimension") >= dimensions_) {
            throw Error(errc::invalid_argument, "a Range of " + std::to_string(dimensions_) +
                                                    " dimensions cannot be split along dimension " +
                                                    std::to_string(dimension) +
                                                    "; they are counted from 0");
        }
        Range result = *this;
        result.split_axis_ = static_cast<unsigned>(dimension);
        result.has_given_split_ = true;
        return result;
    }

private:
    friend struct detail::Access;

    static std::uint64_t side(auto size) { return detail::count(size, 0, "a Range's size"); }
    static std::uint64_t start(auto index) { return detail::count(index, 0, "a Range's offset"); }
    static std::uint64_t group_side(auto size) {
        return detail::count(size, 1, "a work-group's size");
    }

    std::array<std::uint64_t, 3> size_;
    std::array<std::uint64_t, 3> local_{};
    std::array<std::uint64_t, 3> offset_{};
    unsigned dimensions_;
    /// The dimension along which `parallel_for` cuts it.
    unsigned split_axis_ = dimensions_ - 1;
    bool padded_ = false;
    bool has_given_split_ = false;
};

/// The indices [begin, end) of a range's split dimension that a C++ function is to handle. They
/// include the range's offset, and none of its padding.
struct Chunk {
    std::size_t begin = 0;
    std::size_t end = 0;

    [[nodiscard]] std::size_t size() const { return end - begin; }
};

} // namespace clsched
