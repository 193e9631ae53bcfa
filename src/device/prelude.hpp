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

/// From this length on, a last dimension and a position in it no longer both fit the offset. The
/// length is then compiled in, in a build of its own.
inline constexpr std::uint64_t least_compiled_extent = std::uint64_t{1} << 44U;

/// `compiled_extent` is zero for ranges shorter than `least_compiled_extent`.
std::string prelude(const Facts& device, std::uint64_t compiled_extent);

/// The global offset of a launch that starts at index `first` of the last dimension.
std::array<std::size_t, 3> launch_offset(const work::Work& work, std::uint64_t first);

} // namespace clsched::device
