#pragma once

// Where a job over buffers should run. These functions change nothing but the affinities.

#include "plan/placing/partition.hpp"
#include "plan/state.hpp"
#include "support/nofail.hpp"

#include <optional>

namespace clsched::plan {

/// What has been learnt about the jobs on one buffer.
struct Affinity {
    std::shared_ptr<Partition> partition;
    /// The time that they have lost by staying with it on a slower or busier device.
    Seconds regret = 0;
    /// A split job has written it since one last read all of it in every chunk.
    bool is_fresh = false;
};

using Affinities = nofail::unordered_map<DataId, Affinity>;

/// The devices that could take the job now. Host threads are among them only as a last resort.
nofail::small_vector<DeviceId, 8> candidates_for(const Lane& lane, const Devices& devices);

/// Whether the device computes on the host's cores, and the lane has a GPU or soon will.
bool stands_in(const Lane& lane, DeviceId id, const Devices& devices);

/// Whether few enough batches wait for the device that the job may join them.
bool may_queue_for(const Device& device, const Job& job);

/// Of one unit. A GPU that is not measured yet is taken to be worth a try, and a CPU only if others
/// are busy.
Seconds run_time(const Job& job, DeviceId id, const Devices& devices);
Seconds travel_time(std::uint64_t bytes, const Device& device);

/// Without a new trial, one slow measurement would keep a GPU idle for good. A CPU gets none, as it
/// has little to add and its trial delays the threads that feed the GPUs.
bool deserves_a_trial(const Lane& lane, DeviceId id, const Device& device, Seconds cost);

/// The bytes that every chunk of a split job reads, and that an earlier one has just written. Call
/// it once for each such job, in their order.
std::uint64_t note_gathers(const JobSpec& job, Affinities& affinities);

/// For a split job, over the link of its fastest device.
Partition::Costs costs_of(const Job& job, DeviceId fastest, const Devices& devices);

/// The partition that the job's buffers have, if it still suits the devices.
std::shared_ptr<Partition> partition_of(const JobSpec& job, const Lane& lane,
                                        const Devices& devices, const Affinities& affinities);

/// A GPU that has had no share of such jobs for so long that it should be measured again.
std::optional<DeviceId> neglected_by_partition(const JobSpec& job, const Lane& lane,
                                               const Devices& devices);

/// The buffers' partition, or else a new one, which all of them then have. Null while there is no
/// device.
std::shared_ptr<Partition> choose_partition(const Job& job, const Devices& devices,
                                            Affinities& affinities);

} // namespace clsched::plan
