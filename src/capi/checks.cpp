#include "capi/checks.hpp"

namespace clsched::capi {

void check_reserved(std::span<const std::uint64_t> reserved, const char* type) {
    if (std::ranges::any_of(reserved, [](std::uint64_t word) { return word != 0; })) {
        refuse(std::string("the reserved part of a ") + type +
               " is not zero; initialise the struct with {0}, or if it has members of a later "
               "release, use that library");
    }
}

Range range_of(unsigned dimensions, const std::size_t* size) {
    switch (dimensions) {
    case 1: return size[0];
    case 2: return {size[0], size[1]};
    case 3: return {size[0], size[1], size[2]};
    default: refuse("dimensions must be 1, 2 or 3, but is " + std::to_string(dimensions));
    }
}

Range range_of(const clsched_range* range) {
    const clsched_range& given = *not_null(range, "range");
    check_reserved(given.reserved, "clsched_range");
    Range result = range_of(given.dimensions, given.global);
    std::array<std::size_t, 3> local{1, 1, 1};
    std::array<std::size_t, 3> offset{};
    bool has_local = false;
    for (unsigned d = 0; d < given.dimensions; ++d) {
        has_local |= given.local[d] != 0;
        local.at(d) = std::max<std::size_t>(given.local[d], 1);
        offset.at(d) = given.offset[d];
    }
    result = result.offset(offset[0], offset[1], offset[2]);
    result = has_local ? result.local(local[0], local[1], local[2]) : result;
    result = given.padded != 0 ? result.padded() : result;
    return known(given.split, CLSCHED_SPLIT_Z, "clsched_split") == CLSCHED_SPLIT_AUTOMATIC
               ? result
               : result.split(given.split - CLSCHED_SPLIT_X);
}

} // namespace clsched::capi
