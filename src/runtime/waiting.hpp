#pragma once

// What a thread of the application does before it sleeps in a wait.

#include "runtime/handles/scheduler_state.hpp"

#include <functional>

namespace clsched::runtime {

/// While the work under way is brief, feeds its device or ends its batches on this thread, which
/// is quicker than being woken. Returns when `is_over`, at `deadline`, or when it cannot help.
void help_until(const SchedulerState& scheduler, const std::function<bool()>& is_over,
                plan::Seconds deadline);

} // namespace clsched::runtime
