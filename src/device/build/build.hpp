#pragma once

#include "device/build/prelude.hpp"
#include "device/driver/context.hpp"
#include "support/nofail.hpp"
#include "work/signature.hpp"
#include "work/source.hpp"

#include <map>
#include <string>

namespace clsched::device {

struct BuiltKernel {
    /// Only the device's worker sets its arguments.
    Owned<cl_kernel> kernel;
    work::SignaturePtr signature;
    /// It takes the struct of offsets. If not, each slice must lie at its job-wide position in a
    /// buffer of its own, which limits the job to what the device can allocate.
    bool rebases = false;
    /// What its own `local` variables take.
    std::uint64_t local_bytes = 0;
    /// The kernel as the user wrote it, for a launch that needs nothing of ours. It may be null.
    std::shared_ptr<_cl_kernel> original;
};

struct BuiltProgram {
    Owned<cl_program> program;
    std::map<std::string, BuiltKernel, std::less<>> kernels;
    /// A library step's, which has no program and one entry in `kernels`.
    std::shared_ptr<void> state;

    /// The same in `Variant::fused` form, which is only built once enough tasks could have used it.
    std::shared_ptr<const BuiltProgram> fused = nullptr;
    nofail::Function request_fused{}; // NOLINT(readability-redundant-member-init)
    std::size_t fusable_tasks = 0;
    /// Null without `Variant::finds_changes`.
    Owned<cl_kernel> change_finder = nullptr;
    /// The compiler's warnings about the user's text.
    std::string log{}; // NOLINT(readability-redundant-member-init)
};

/// Builds the user's text as it is, for a log with nothing of ours in it and for its kernels'
/// parameters, and then again in the form that can be split. Throws `BuildError` or `DriverError`.
BuiltProgram build(const Context& context, const work::Source& source, const Variant& variant);

} // namespace clsched::device
