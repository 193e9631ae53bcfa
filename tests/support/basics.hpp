#pragma once

#include "kernels/basics.hpp"
#include "support/common.hpp"

namespace test {

/// The kernels of cl_kernels/basics.cl. They share one program because builds are slow.
struct Basics {
    clsched::Program program{kernels::basics};
    clsched::Kernel saxpy = program.kernel("saxpy");
    clsched::Kernel fill = program.kernel("fill");
    clsched::Kernel affine = program.kernel("affine");
    clsched::Kernel advance = program.kernel("advance");
    clsched::Kernel look_up = program.kernel("look_up");
    clsched::Kernel histogram = program.kernel("histogram");
    clsched::Kernel blend = program.kernel("blend");
    clsched::Kernel everything = program.kernel("everything");
};

/// What `advance` makes of a value.
constexpr std::uint32_t advanced(std::size_t value, std::uint32_t add = 1) {
    return static_cast<std::uint32_t>((value * 3) + add);
}

/// What `blend` makes of element `i`.
inline std::uint32_t blended(std::span<const std::uint32_t> x, std::size_t i) {
    return (x[i] * 5) + ((i > 0 ? x[i - 1] : 1) * 3) + (i + 1 < x.size() ? x[i + 1] : 2);
}

} // namespace test
