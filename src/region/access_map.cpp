#include "region/access_map.hpp"

#include "support/bytes.hpp"

#include <tuple>

namespace clsched::region {
namespace {

constexpr std::uint64_t saturated = std::uint64_t{1} << 62U;

/// The chunk's bytes in the first plane, counted from the array's first.
Interval bytes_of(const AccessMap& map, Interval indices, bool with_halo) {
    std::uint64_t limit = map.array.size();
    if (!map.is_sliced()) {
        return {0, limit};
    }
    const Slicing& slicing = map.slicing;
    if (slicing.planes > 1) {
        limit -= slicing.has_short_plane ? 0 : (slicing.planes - 1) * slicing.pitch;
        limit = std::min(limit, slicing.shift + slicing.pitch);
    }
    std::uint64_t before = with_halo ? slicing.halo_before : 0;
    std::uint64_t after = with_halo ? slicing.halo_after : 0;
    std::uint64_t begin = (indices.begin + slicing.first) / slicing.block;
    std::uint64_t end = divide_up(indices.end + slicing.first, slicing.block);
    if (slicing.rows) {
        const auto start_of = [&](std::uint64_t row) {
            return (*slicing.rows)[std::min<std::uint64_t>(row, slicing.rows->size() - 1)];
        };
        begin = start_of(begin - std::min(begin, std::exchange(before, 0) / slicing.block_bytes));
        end = start_of(end + (std::exchange(after, 0) / slicing.block_bytes));
    }
    begin = slicing.shift + product_up_to(begin, slicing.block_bytes, saturated);
    end = slicing.shift + product_up_to(end, slicing.block_bytes, saturated);
    end += after;
    return {std::min(begin - std::min(begin, before + slicing.skip), limit),
            std::min(end - std::min(end, slicing.skip), limit)};
}

} // namespace

bool operator==(const Slicing& a, const Slicing& b) {
    const auto numbers = [](const Slicing& own) {
        return std::tie(own.block, own.block_bytes, own.halo_before, own.halo_after, own.first,
                        own.shift, own.planes, own.pitch, own.skip, own.has_short_plane);
    };
    return numbers(a) == numbers(b) &&
           (a.rows == b.rows || (a.rows && b.rows && *a.rows == *b.rows));
}

Rect AccessMap::rect(Interval indices) const {
    const Interval bytes = bytes_of(*this, indices, true);
    Rect all{{array.data, bytes.begin, bytes.end}, slicing.planes, slicing.pitch};
    if (slicing.has_short_plane && all.row(all.rows - 1).begin >= array.size()) {
        --all.rows;
    } else if (slicing.has_short_plane) {
        all.limit = array.size();
    }
    return all.rows > 1 && bytes.size() >= all.pitch ? Rect{all.hull()} : all;
}

Interval AccessMap::slice(Interval indices) const {
    const Region hull = rect(indices).hull();
    return {hull.begin, hull.end};
}

Footprint AccessMap::footprint(Interval indices) const {
    const Rect touched = rect(indices);
    const auto in_object = [&](auto bytes) {
        return Interval{array.begin + bytes.begin, array.begin + bytes.end};
    };
    const Interval all = in_object(touched.first);
    const bool has_halo = slicing.halo_before > 0 || slicing.halo_after > 0;
    Interval written = has_output() ? all : Interval{};
    if (has_output() && has_halo) {
        written = in_object(bytes_of(*this, indices, false));
    }
    return {array.data,
            reads ? all : Interval{},
            written,
            writes == Writes::all ? written : Interval{},
            touched.rows,
            touched.pitch,
            touched.limit == UINT64_MAX ? UINT64_MAX : array.begin + touched.limit};
}

double AccessMap::bytes_for(std::uint64_t indices) const {
    if (!is_sliced()) {
        return 0;
    }
    const auto* rows = slicing.rows.get();
    const double blocks = rows == nullptr || rows->size() < 2
                              ? 1
                              : static_cast<double>(rows->back() - rows->front()) /
                                    static_cast<double>(rows->size() - 1);
    return std::min(static_cast<double>(array.size()),
                    blocks * static_cast<double>(slicing.block_bytes) *
                        static_cast<double>(indices) / static_cast<double>(slicing.block));
}

double AccessMap::fixed_bytes() const {
    const std::uint64_t besides =
        slicing.halo_before + slicing.halo_after + ((slicing.planes - 1) * slicing.pitch);
    return static_cast<double>(is_sliced() ? std::min(array.size(), besides) : array.size());
}

} // namespace clsched::region
