#pragma once

// Makes the work-item functions answer for the job rather than the launch. Helper functions cannot
// see a kernel's arguments, and OpenCL 1.2 has no writable globals, so what they need travels in
// the launch's global offset: three words of 31 bits, since NVIDIA truncates anything longer.

#include "device/facts.hpp"
#include "work/work.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace clsched::device {

/// What of a range does not fit those words and is compiled in, in a build of its own. Nearly all
/// ranges have the default variant.
struct Variant {
    /// Set from 2^44 indices on, where a last dimension and a position in it no longer both fit.
    std::uint64_t extent = 0;
    /// Set for a short range with an offset: the words are cut into two fields, and one more for
    /// the offset in each of this many dimensions.
    unsigned packed_offsets = 0;
    /// What of the offset is not in such a field.
    work::Sizes offset{};

    friend bool operator==(const Variant&, const Variant&) = default;
};

Variant variant_for(unsigned dimensions, const work::Sizes& unpadded, const work::Sizes& offset);

std::string prelude(const Facts& device, const Variant& variant);

/// The global offset of a launch that starts at index `first` of the last dimension.
std::array<std::size_t, 3> launch_offset(const work::Grid& grid, std::uint64_t first);

} // namespace clsched::device
