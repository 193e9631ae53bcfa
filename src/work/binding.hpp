#pragma once

#include "work/bound_task.hpp"
#include "work/phases.hpp"

#include <clsched/range.hpp>
#include <clsched/task.hpp>

#include <span>

namespace clsched::work {

/// The built kernel behind a step.
struct Target {
    ProgramId program{};
    SignaturePtr signature;
};

/// The least that any of the scheduler's devices offers.
struct CommonLimits {
    std::uint64_t largest_group = 1;
    std::uint64_t memory = 1;
    std::uint64_t largest_allocation = UINT64_MAX;
};

/// Checks a call against its kernels. Throws an `Error` that names the kernel, the argument and
/// the remedy.
BoundTask bind(const Range& range, Steps steps, bool split, std::span<const Target> targets,
               const CommonLimits& limits);

/// Gives a task that was bound for a call of the same `CallShape` this call's data, scalars and
/// code. Throws as `bind` does.
void rebind(BoundTask& task, Steps steps);

} // namespace clsched::work
