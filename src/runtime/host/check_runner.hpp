#pragma once

#include "runtime/engine.hpp"

namespace clsched::runtime {

/// Runs `Options::check` for a job, as jobs of its own, and tells the job table the result.
void run_check(Engine& engine, PendingCheck check);

} // namespace clsched::runtime
