#pragma once

// Learns a built program's kernels and their parameters.

#include "device/driver/context.hpp"
#include "work/signature.hpp"
#include "work/source.hpp"

#include <string>
#include <vector>

namespace clsched::device {

inline constexpr std::string_view required_group_word = "reqd_work_group_size";

struct KernelFacts {
    /// Types that are not built in are still unknown here.
    work::Signature signature;
    /// Its name after the driver's own macros.
    std::string entry;
    /// As `CL_KERNEL_ATTRIBUTES` lists them.
    std::string attributes;
    std::uint64_t local_bytes = 0;
    /// Null if its text had to be changed to be described.
    std::shared_ptr<_cl_kernel> original;
};

/// Builds the text as it is, and sets `log`. Throws `BuildError` or `DriverError`.
std::vector<KernelFacts> list_kernels(const Context& context, const work::Source& source,
                                      std::string& log);

template <class T>
T ask_kernel(const Context& context, cl_kernel kernel, cl_kernel_work_group_info what) {
    return query<T>(CLSCHED_CALL(clGetKernelWorkGroupInfo), kernel, context.properties().id, what);
}

/// Zeros if it has none.
work::Sizes required_group_of(const Context& context, cl_kernel kernel);

std::vector<Owned<cl_kernel>> kernels_of(cl_program program);

/// The type's name without its `*`; empty if it cannot be spelt, as for a pointer to an array.
std::string element_name(const work::Parameter& parameter);

} // namespace clsched::device
