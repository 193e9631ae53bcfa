#include "plan/placing/affinity.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

/// Calls `visit` with each Buffer that is sliced with the job's range, or that it gathers from: an
/// earlier job has just written that, and should do so on the same devices.
template <class Visit>
void for_each_sliced(const JobSpec& job, Visit visit) {
    const Footprints& all = job.data->of_all(job.shape.units);
    const Footprints& first = job.data->of_first_unit();
    // What is written decides, since that is what would have to come back.
    for (const bool writes : {true, false}) {
        for (std::size_t i = 0; i < all.size(); ++i) {
            if (all[i].output().empty() != writes &&
                (writes || job.gathered_bytes > 0 ||
                 first[i].bounds().size() < all[i].bounds().size())) {
                visit(all[i].data);
            }
        }
    }
}

} // namespace

nofail::small_vector<DeviceId, 8> candidates_for(const Lane& lane, const Devices& devices) {
    nofail::small_vector<DeviceId, 8> candidates;
    bool has_device = false;
    // Host threads come last in a set.
    for (const DeviceId id : *lane.devices) {
        if (devices[id].spec.is_host && has_device) {
            break;
        }
        has_device |= is_device_for(lane, id, devices);
        if (can_run(lane, id, devices)) {
            candidates.push_back(id);
        }
    }
    return candidates;
}

bool stands_in(const Lane& lane, DeviceId id, const Devices& devices) {
    return devices[id].spec.on_host_cores &&
           std::ranges::any_of(*lane.devices, [&](DeviceId other) {
               return !devices[other].spec.on_host_cores && is_device_for(lane, other, devices);
           });
}

bool may_queue_for(const Device& device, const Job& job) {
    std::size_t ahead = 0;
    for (const auto& [id, batch] : device.placed) {
        ahead += batch->priority >= job.spec.priority ? 1 : 0;
        if (ahead == tuning::most_placed_batches) {
            return false;
        }
    }
    return true;
}

Seconds run_time(const Job& job, DeviceId id, const Devices& devices) {
    const Profile& profile = *job.lane->profile;
    if (profile.devices[id].speed.trusted()) {
        return profile.devices[id].speed.time_for(job.items(1));
    }
    Seconds on_a_gpu = never;
    for (const DeviceId other : *job.lane->devices) {
        const Speed& speed = profile.devices[other].speed;
        if (speed.trusted()) {
            on_a_gpu = std::min(on_a_gpu,
                                speed.time_for(job.items(1)) / (devices[other].spec.on_host_cores
                                                                    ? tuning::guessed_gpu_advantage
                                                                    : 1));
        }
    }
    return (on_a_gpu == never ? tuning::guessed_time : on_a_gpu) *
           (devices[id].spec.on_host_cores ? tuning::guessed_gpu_advantage : 0.5);
}

Seconds travel_time(std::uint64_t bytes, const Device& device) {
    return bytes == 0 ? 0
                      : tuning::command_latency +
                            (static_cast<double>(bytes) * device.link_time / device.link_bytes);
}

bool deserves_a_trial(const Lane& lane, DeviceId id, const Device& device, Seconds cost) {
    const Profile::Entry& entry = lane.profile->devices[id];
    // They may all be waiting for a trial, and share the allowance.
    const auto others = static_cast<double>(lane.devices->size() - 1);
    return !device.spec.on_host_cores && entry.speed.trusted() &&
           lane.profile->busy - entry.measured_at > (entry.measurements > 2
                                                         ? tuning::work_between_trials
                                                         : tuning::work_before_first_trial) *
                                                        others * cost;
}

std::uint64_t note_gathers(const JobSpec& job, Affinities& affinities) {
    const Footprints& all = job.data->of_all(job.shape.units);
    const Footprints& first = job.data->of_first_unit();
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (!all[i].output().empty()) {
            affinities[all[i].data].is_fresh = true;
        } else if (first[i].input() == all[i].input() &&
                   std::exchange(affinities[all[i].data].is_fresh, false)) {
            bytes += all[i].input().size();
        }
    }
    return bytes;
}

Partition::Costs costs_of(const Job& job, DeviceId fastest, const Devices& devices) {
    const Shape& shape = job.spec.shape;
    const auto units = static_cast<double>(shape.units);
    const auto travel = [&](double bytes) {
        return travel_time(static_cast<std::uint64_t>(bytes), devices[fastest]);
    };
    return {run_time(job, fastest, devices) * units, 2 * travel(shape.halo_bytes),
            travel(static_cast<double>(job.spec.gathered_bytes)),
            travel(shape.bytes_per_unit * units)};
}

std::shared_ptr<Partition> partition_of(const JobSpec& job, const Lane& lane,
                                        const Devices& devices, const Affinities& affinities) {
    std::shared_ptr<Partition> partition;
    for_each_sliced(job, [&](DataId buffer) {
        if (const auto affinity = affinities.find(buffer);
            !partition && affinity != affinities.end()) {
            partition = affinity->second.partition;
        }
    });
    if (!partition || partition->retired) {
        return nullptr;
    }
    // A member that is still building is waited for, since it has the data.
    const auto is_usable = [&](const Partition::Share& share) {
        return devices[share.device].health == Health::up &&
               lane.sequence->builds[share.device] != Build::failed &&
               std::ranges::binary_search(*lane.devices, share.device);
    };
    const auto is_judged = [&](DeviceId id) {
        const Speed& speed = lane.profile->devices[id].speed;
        return partition->has_judged(id,
                                     speed.trusted() ? speed.rate() / lane.profile->total_rate : 0);
    };
    const bool suits = std::ranges::all_of(partition->shares(1), is_usable) &&
                       std::ranges::all_of(candidates_for(lane, devices), is_judged);
    return suits ? partition : nullptr;
}

std::optional<DeviceId> neglected_by_partition(const JobSpec& job, const Lane& lane,
                                               const Devices& devices) {
    const Shape& shape = job.shape;
    const auto units = static_cast<double>(shape.units);
    const auto bytes =
        static_cast<std::uint64_t>((shape.bytes_per_unit * units) + shape.fixed_bytes);
    const Profile& profile = *lane.profile;
    for (const DeviceId id : candidates_for(lane, devices)) {
        // At worst the job runs once more for nothing, and all its data goes there and back.
        const Seconds cost = (units * shape.items_per_unit / profile.total_rate) +
                             profile.devices[id].speed.time_for(shape.items_per_unit) +
                             (2 * travel_time(bytes, devices[id]));
        if (deserves_a_trial(lane, id, devices[id], cost)) {
            return id;
        }
    }
    return std::nullopt;
}

std::shared_ptr<Partition> choose_partition(const Job& job, const Devices& devices,
                                            Affinities& affinities) {
    std::shared_ptr<Partition> partition = partition_of(job.spec, *job.lane, devices, affinities);
    if (!partition) {
        nofail::vector<Partition::Candidate> candidates;
        for (const DeviceId id : candidates_for(*job.lane, devices)) {
            const Seconds alone =
                std::max(run_time(job, id, devices) * static_cast<double>(job.spec.shape.units),
                         stands_in(*job.lane, id, devices) ? tuning::brief_task_on_a_cpu : 0);
            candidates.push_back({id, 1 / alone, devices[id].spec.on_host_cores});
        }
        if (candidates.empty()) {
            return nullptr;
        }
        const DeviceId fastest =
            std::ranges::max(candidates, {}, &Partition::Candidate::rate).device;
        partition =
            nofail::make_shared<Partition>(std::move(candidates), costs_of(job, fastest, devices));
    }
    for_each_sliced(job.spec, [&](DataId buffer) { affinities[buffer].partition = partition; });
    return partition;
}

} // namespace clsched::plan
