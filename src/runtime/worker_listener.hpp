#pragma once

// Turns what a device's worker reports into transactions.

#include "runtime/engine.hpp"

namespace clsched::runtime {

/// A `DeviceTable::Starter`.
std::shared_ptr<device::Worker> start_worker(Engine& engine, plan::DeviceId device,
                                             std::uint64_t generation, bool trial);

} // namespace clsched::runtime
