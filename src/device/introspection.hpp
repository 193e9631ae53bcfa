#pragma once

// Learns a built program's kernels and their parameters.

#include "device/context.hpp"
#include "work/signature.hpp"
#include "work/source.hpp"

#include <string>
#include <vector>

namespace clsched::device {

inline constexpr std::string_view required_group_word = "reqd_work_group_size";

struct KernelFacts {
    /// Types that are not built in are still unknown here.
    work::Signature signature;
    std::uint64_t local_bytes = 0;
};

/// Builds the text as it is. Throws `BuildError` or `DriverError`.
std::vector<KernelFacts> list_kernels(const Context& context, const work::Source& source);

template <class T>
T ask_kernel(const Context& context, cl_kernel kernel, cl_kernel_work_group_info what) {
    return query<T>(CLSCHED_CALL(clGetKernelWorkGroupInfo), kernel, context.facts().id, what);
}

/// Asks the compiler what a program's typedefs and structs are, since drivers give only their
/// names. The answers come back as the `reqd_work_group_size` of empty kernels, so that nothing
/// has to run on a device that may be busy for minutes.
class TypeProbes {
public:
    /// `pointees` also asks about what pointers point to, which fails for an incomplete type.
    TypeProbes(const std::vector<KernelFacts>& kernels, bool pointees);

    /// To be compiled after the user's text.
    [[nodiscard]] std::string text() const;
    void resolve(const Context& context, cl_program program,
                 std::vector<KernelFacts>& kernels) const;

private:
    std::vector<std::string> names_;
};

} // namespace clsched::device
