#pragma once

// Where a job over buffers should run. These functions change nothing but the habits.

#include "plan/partition.hpp"
#include "plan/residency.hpp"
#include "plan/state.hpp"

#include <optional>
#include <unordered_map>

namespace clsched::plan {

/// What has been learnt about the jobs on one buffer.
struct Habit {
    std::shared_ptr<Partition> partition;
    /// The time that they have lost by staying with it on a slower device.
    Seconds regret = 0;
};

using Habits = std::unordered_map<BufferId, Habit>;

Accesses accesses_of(const JobSpec& job, std::uint64_t first_unit, std::uint64_t end_unit);

/// The devices that could take the job now. Host threads are among them only as a last resort.
boost::container::small_vector<DeviceId, 8> candidates_for(const Lane& lane,
                                                           const Devices& devices);

/// Whether few enough batches wait for the device that the job may join them.
bool may_queue_for(const Device& device, const Job& job);

struct Seating {
    DeviceId device{};
    Seconds due = 0;
};

/// For a task that runs whole: the device that would finish it first, counting its data's journey.
/// Nothing if there is none, or that one has enough waiting for it.
std::optional<Seating> seat_whole(const Job& job, const Devices& devices,
                                  const Residency& residency, Habits& habits, Seconds now);

/// The partition that the job's buffers have, if it still suits the devices.
std::shared_ptr<Partition> partition_of(const JobSpec& job, const Lane& lane,
                                        const Devices& devices, const Habits& habits);

/// That one, or else a new one, which all of those buffers then have. Null while there is no
/// device.
std::shared_ptr<Partition> choose_partition(const Job& job, const Devices& devices, Habits& habits);

} // namespace clsched::plan
