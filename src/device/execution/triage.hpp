#pragma once

// Sorts a driver's errors into the job's, the memory's and the device's.

#include "device/execution/launcher.hpp"

namespace clsched::device {

/// Whether a call was refused for want of memory. An ambiguous error counts as that only if the
/// caller finds a shortage `plausible`, and the context still works.
bool is_shortage(const DriverError& error, const Context& context, bool plausible);

/// Whether a batch's ambiguous error should be taken for a shortage: that is likely, or the only
/// hope. `needed` is the memory that it needs besides its Buffers'.
bool is_shortage_plausible(const Batch& batch, std::uint64_t needed, const Lease& lease,
                           const Memory& memory);

/// Whether the planner could not cut the batch any smaller.
bool is_smallest(const Batch& batch);

/// Counts a shortage against the job, and is set once that should look for another device.
std::optional<Refusal> refusal_for_shortage(const DriverError& error, const Batch& batch,
                                            std::uint64_t needed, const Memory& memory);

/// Set if the launch of this task was at fault, and not the device.
std::optional<Refusal> refusal_for_launch(const DriverError& error, const work::BoundTask& task,
                                          const Launcher& launcher, const Context& context);

/// `what` is such as "upload".
Fault fault_in(std::string_view what, const std::exception& error);

} // namespace clsched::device
