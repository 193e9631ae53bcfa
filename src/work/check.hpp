#pragma once

#include "work/bound_task.hpp"

#include <functional>

namespace clsched::work {

/// Runs a launch to its end, or throws.
using Runner = std::function<void(BoundTask)>;

/// Tests that splitting would not change the task's result, and throws an `Error` naming the
/// argument at fault if it would. The job runs whole, and then chunk by chunk with everything
/// outside each chunk's slices replaced. All runs use full-size private copies, so a kernel that
/// strays from its slice harms nothing, and the job's own memory is only read. The chunks'
/// reductions are combined into copies too, and compared with a whole run on the arrays' own
/// values.
void check(ActiveTask& active, const Runner& run);

} // namespace clsched::work
