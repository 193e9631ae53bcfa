#pragma once

// An engine's start and its end.

#include "runtime/engine.hpp"

namespace clsched::runtime {

/// Starts the threads, and begins to open the devices. Throws `Error` or `std::bad_alloc`.
std::shared_ptr<Engine> start_engine(Options options);

/// Waits for all jobs and handlers, leaves the Buffers on the host, and releases the devices.
void shut_down(Engine& engine);

} // namespace clsched::runtime
