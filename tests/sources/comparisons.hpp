#pragma once

#include "sources/plain.hpp"

namespace test {

struct Findings {
    std::size_t kernels = 0;
    /// Those that take a buffer but cannot be given slices of it.
    std::size_t unsliced = 0;
    std::size_t launched = 0;
    /// The reason, if clsched refuses a program that the driver builds.
    std::string refusal;
    std::vector<std::string> differences;
};

/// Builds the file as a scheduler would, and compares each kernel's attributes and limits.
void compare_builds(const clsched::device::DeviceProperties& device, const SourceFile& file,
                    const PlainBuild& plain, bool every_variant, Findings& findings);

/// Launches each kernel whose one parameter is an array of 32-bit numbers, plainly and in chunks.
void compare_results(const clsched::device::DeviceProperties& device, const SourceFile& file,
                     const PlainBuild& plain, Findings& findings);

} // namespace test
