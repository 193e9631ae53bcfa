#pragma once

// Finds where a program's text declares its kernels, be that in the code or in a macro's body.

#include "work/outline.hpp"

#include <set>
#include <string>
#include <vector>

namespace clsched::device {

/// A kernel's definition or prototype.
struct KernelSite {
    std::size_t file = 0;
    /// As written, which the preprocessor may turn into any kernel's name.
    std::string name;
    /// The positions of the `)` that ends its parameters, and those just after the `{` of its
    /// body. There may be one of each in every branch of a conditional.
    std::set<std::size_t> list_ends;
    std::set<std::size_t> bodies;
};

struct KernelSites {
    std::vector<KernelSite> sites;
    /// The kernels that other code calls, and which so must keep their parameters.
    std::set<std::string, std::less<>> called;
};

KernelSites find_kernel_sites(const work::Outline& outline,
                              const std::set<std::string, std::less<>>& kernels);

} // namespace clsched::device
