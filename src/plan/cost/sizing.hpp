#pragma once

// How much a device should take at once, before anything is known about the other devices' loads.

#include "plan/state.hpp"

#include <cstdint>

namespace clsched::plan {

/// The device memory that a chunk needs.
std::uint64_t memory_for(const Shape& shape, std::uint64_t units);

/// The device takes as long over fewer.
double units_that_fill(const Shape& shape, const DeviceSpec& device);

/// In units of the job.
struct ChunkSize {
    /// A smaller chunk would waste the device, so this much is an indivisible piece.
    std::uint64_t least = 1;
    std::uint64_t wanted = 1;
    /// What memory and the cap on a transfer allow.
    std::uint64_t most = 1;
    /// It is held back until a smaller one has shown what this job's items cost.
    bool ramping = false;
};

ChunkSize chunk_size(const Job& job, DeviceId id, const Device& device, Seconds horizon);

/// How many work-items of small jobs may share one batch.
double batch_items(const Speed& speed, const Device& device);
/// And how many jobs.
std::size_t batch_length(const Profile::Entry& entry);

/// Whether the device's pipeline has room for another batch.
bool has_capacity(const Device& device);

/// The most units for a placed batch. If its device's whole share `fits`, only what it needs
/// besides its buffers sets a limit.
std::uint64_t placed_units(const Job& job, const Device& device, bool fits);

/// Whether the batch should go to its device now. `contested` says that lanes are waiting too.
bool has_capacity_for_placed(const Device& device, const Batch& batch, bool contested);

void note_sample(Pace& pace, const Sample& sample);

} // namespace clsched::plan
