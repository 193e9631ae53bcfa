#include "region/access_map.hpp"

#include "support/bytes.hpp"

namespace clsched::region {
namespace {

/// The chunk's own bytes and `halo` more on each side, counted from the array's first.
Interval bytes_of(const AccessMap& map, Interval indices, std::uint64_t halo) {
    const std::uint64_t size = map.array.size();
    if (!map.is_sliced()) {
        return {0, size};
    }
    constexpr std::uint64_t saturated = std::uint64_t{1} << 62U;
    const Slicing& slicing = map.slicing;
    const std::uint64_t begin = product_up_to((indices.begin + slicing.first) / slicing.block,
                                              slicing.block_bytes, saturated);
    const std::uint64_t end = product_up_to(divide_up(indices.end + slicing.first, slicing.block),
                                            slicing.block_bytes, saturated);
    return {std::min(begin - std::min(begin, halo), size), std::min(end + halo, size)};
}

} // namespace

Interval AccessMap::slice(Interval indices) const {
    return bytes_of(*this, indices, slicing.halo_bytes);
}

Footprint AccessMap::footprint(Interval indices) const {
    const auto in_object = [&](std::uint64_t halo) {
        const Interval bytes = bytes_of(*this, indices, halo);
        return Interval{array.begin + bytes.begin, array.begin + bytes.end};
    };
    const Interval written = has_output() ? in_object(0) : Interval{};
    return {array.data, reads ? in_object(slicing.halo_bytes) : Interval{}, written,
            writes == Writes::all ? written : Interval{}};
}

double AccessMap::bytes_for(std::uint64_t indices) const {
    return is_sliced()
               ? std::min(static_cast<double>(array.size()),
                          static_cast<double>(slicing.block_bytes) * static_cast<double>(indices) /
                              static_cast<double>(slicing.block))
               : 0;
}

double AccessMap::fixed_bytes() const {
    return static_cast<double>(is_sliced() ? std::min(array.size(), 2 * slicing.halo_bytes)
                                           : array.size());
}

} // namespace clsched::region
