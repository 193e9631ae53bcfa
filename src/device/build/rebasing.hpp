#pragma once

// Lets a kernel index a slice with job-wide indices, by moving each buffer pointer before the
// kernel's code sees it. Either way below, the kernel that is launched takes the user's parameters
// and then one struct with a signed byte offset for each buffer. The prelude may add a count of
// launches to that.
//
// A fused kernel takes a table after the struct, with a column for each parameter that is not
// `local` and a row for each task. The struct then says where each column starts, and a buffer's
// column holds its offsets.

#include "device/build/introspection.hpp"
#include "device/build/kernel_sites.hpp"
#include "device/build/rewriting.hpp"

#include <span>
#include <string>

namespace clsched::device {

enum class Rebasing : std::uint8_t {
    none,
    /// Its own definition gets the parameter, and so it keeps all of its attributes. One that is
    /// at no site stays as it is, so the caller must count the built kernel's parameters.
    in_place,
    /// A generated kernel calls it. That works however it was written.
    wrapper,
};

/// `ways` has one entry for each kernel.
void add_rebasing(const DeviceProperties& device, std::span<const KernelFacts> kernels,
                  std::span<const Rebasing> ways, std::span<const KernelSite> sites, bool fused,
                  Rewrite& rewrite);

std::string wrapper_name(const work::Signature& kernel);

std::size_t buffer_count(const work::Signature& kernel);

} // namespace clsched::device
