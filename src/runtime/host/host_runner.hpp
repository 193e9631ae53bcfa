#pragma once

// The parts of jobs that run on the host's own threads.

#include "runtime/engine.hpp"

namespace clsched::runtime {

/// For a batch that the planner has given to a host thread, which it takes for a device.
void run_on_host(Engine& engine, std::shared_ptr<device::Batch> batch);

/// Combines a chunk's partial results into the job's, and commits the chunk.
void run_reduction(Engine& engine, PendingReduction reduction);

} // namespace clsched::runtime
