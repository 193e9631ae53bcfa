#pragma once

#include "plan/order/task_graph.hpp"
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
};

/// Checks a call against its kernels. Throws an `Error` that names the kernel, the argument and
/// the remedy.
/// `id_of` gives the number of a `Buffer`.
BoundTask bind(const Range& range, Steps steps, bool split, std::span<const Target> targets,
               const CommonLimits& limits, plan::BufferId (*id_of)(const detail::BufferState&));

/// The host memory that orders a job among the others. It is known before any kernel is built.
plan::MemoryUses memory_uses(const Range& range, const Task& task);

} // namespace clsched::work
