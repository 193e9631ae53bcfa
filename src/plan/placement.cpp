#include "plan/placement.hpp"

#include "plan/outlook.hpp"

#include <algorithm>
#include <ranges>

namespace clsched::plan {
namespace {

/// Enough to outlast the host's delays, and few enough that a change of speed is soon followed.
constexpr std::size_t most_waiting_batches = 6;
constexpr std::size_t most_waiting_if_brief = 256;
/// For a transfer to be started, and its end noticed.
constexpr Seconds errand_latency = 100e-6;

/// With tasks shorter than this the host is the limit, so a second device would only add journeys.
constexpr Seconds brief_task = 100e-6;

struct Prospect {
    DeviceId device{};
    Seconds run = 0;
    Seconds journey = 0;
    Seconds finish = 0;
};

/// A GPU that is not measured yet is taken to be worth a try, and a CPU only if others are busy.
Seconds run_time(const Job& job, DeviceId id, const Devices& devices) {
    const Profile& profile = *job.lane->profile;
    if (profile.devices[id].speed.trusted()) {
        return profile.devices[id].speed.time_for(job.items(1));
    }
    Seconds on_a_gpu = never;
    for (const DeviceId other : *job.lane->devices) {
        const Speed& speed = profile.devices[other].speed;
        if (speed.trusted()) {
            on_a_gpu = std::min(on_a_gpu, speed.time_for(job.items(1)) /
                                              (devices[other].spec.on_host_cores ? 10 : 1));
        }
    }
    return (on_a_gpu == never ? 1e-3 : on_a_gpu) * (devices[id].spec.on_host_cores ? 10 : 0.5);
}

Seconds travel_time(std::uint64_t bytes, const Device& device) {
    return bytes == 0 ? 0
                      : errand_latency +
                            (static_cast<double>(bytes) * device.link_time / device.link_bytes);
}

bool is_sliced(const Access& whole, const Access& first) {
    return first.size() < whole.size();
}

/// Calls `visit` with each buffer that is sliced with the job's range.
template <class Visit>
void for_each_sliced(const JobSpec& job, Visit visit) {
    const Accesses all = accesses_of(job, 0, job.shape.units);
    const Accesses first = accesses_of(job, 0, 1);
    // What is written decides, since that is what would have to come back.
    for (const bool writes : {true, false}) {
        for (std::size_t i = 0; i < all.size(); ++i) {
            if (all[i].writes == writes && (writes || is_sliced(all[i], first[i]))) {
                visit(all[i].buffer);
            }
        }
    }
}

} // namespace

Accesses accesses_of(const JobSpec& job, std::uint64_t first_unit, std::uint64_t end_unit) {
    Accesses accesses;
    job.data->add_accesses(first_unit, end_unit, accesses);
    return accesses;
}

boost::container::small_vector<DeviceId, 8> candidates_for(const Lane& lane,
                                                           const Devices& devices) {
    boost::container::small_vector<DeviceId, 8> candidates;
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

bool may_queue_for(const Device& device, const Job& job) {
    std::size_t ahead = 0;
    for (const auto& [id, batch] : device.placed) {
        ahead += batch->priority >= job.spec.priority ? 1 : 0;
        if (ahead == most_waiting_batches) {
            return false;
        }
    }
    return true;
}

std::optional<Seating> seat_whole(const Job& job, const Devices& devices,
                                  const Residency& residency, Habits& habits, Seconds now) {
    const Accesses accesses = accesses_of(job.spec, 0, 1);
    const auto candidates = candidates_for(*job.lane, devices);
    std::optional<Prospect> best;
    std::optional<Prospect> fastest;
    const bool brief = std::ranges::any_of(
        candidates, [&](DeviceId id) { return run_time(job, id, devices) < brief_task; });
    for (const DeviceId id : candidates) {
        const Device& device = devices[id];
        const Distance distance = candidates.size() == 1
                                      ? Distance{}
                                      : residency.distance(accesses, location_of(id, device));
        Prospect prospect{id, run_time(job, id, devices),
                          travel_time(distance.to_fetch, device) +
                              travel_time(distance.to_write_back, device)};
        if (brief) {
            prospect.run =
                std::max(prospect.run, device.spec.on_host_cores ? 2 * brief_task : brief_task);
        }
        const Seconds start =
            brief ? now
                  : std::max(now + load_of(device, now).backlog + device.placed_time, distance.due);
        // The journey also counts when the device is busy meanwhile, since the link is not free.
        prospect.finish = start + prospect.journey + prospect.run;
        best = !best || prospect.finish < best->finish ? prospect : best;
        fastest = !fastest || prospect.run < fastest->run ? prospect : fastest;
    }
    if (!best) {
        return std::nullopt;
    }
    // One task seldom pays for a journey, but a chain of them does. So the data moves once staying
    // has cost as much as moving would.
    const auto written = std::ranges::find(accesses, true, &Access::writes);
    Seconds& regret =
        habits[(written == accesses.end() ? accesses.front() : *written).buffer].regret;
    const bool regrets =
        fastest->run < 0.7 * best->run && fastest->finish - fastest->journey < best->finish;
    const Seconds after = regrets ? regret + best->run - fastest->run : 0;
    const bool moves = regrets && after > 2 * fastest->journey;
    const Prospect& chosen = moves ? *fastest : *best;

    const Device& device = devices[chosen.device];
    const bool guessing =
        !job.lane->profile->devices[chosen.device].speed.trusted() && job.lane->devices->size() > 1;
    const auto of_this_lane = [&](const Batch* batch) { return batch->lane == job.lane; };
    // Brief tasks would go to the same device later, and are cheapest to place while they are
    // fresh.
    const bool has_room =
        brief ? device.placed.size() < most_waiting_if_brief : may_queue_for(device, job);
    if (!has_room ||
        (guessing && (std::ranges::any_of(device.batches, of_this_lane) ||
                      std::ranges::any_of(std::views::values(device.placed), of_this_lane)))) {
        return std::nullopt;
    }
    regret = moves ? 0 : after;
    return Seating{chosen.device, chosen.finish};
}

std::shared_ptr<Partition> partition_of(const JobSpec& job, const Lane& lane,
                                        const Devices& devices, const Habits& habits) {
    std::shared_ptr<Partition> partition;
    for_each_sliced(job, [&](BufferId buffer) {
        if (const auto habit = habits.find(buffer); !partition && habit != habits.end()) {
            partition = habit->second.partition;
        }
    });
    if (!partition) {
        return nullptr;
    }
    // A member that is still building is waited for, since it has the data.
    const auto is_usable = [&](const Partition::Share& share) {
        return devices[share.device].health == Health::up &&
               lane.kind->builds[share.device] != Build::failed &&
               std::ranges::binary_search(*lane.devices, share.device);
    };
    const bool suits = std::ranges::all_of(partition->shares(1), is_usable) &&
                       std::ranges::all_of(candidates_for(lane, devices), [&](DeviceId id) {
                           return partition->has_considered(id);
                       });
    return suits ? partition : nullptr;
}

std::shared_ptr<Partition> choose_partition(const Job& job, const Devices& devices,
                                            Habits& habits) {
    std::shared_ptr<Partition> partition = partition_of(job.spec, *job.lane, devices, habits);
    if (!partition) {
        std::vector<Partition::Candidate> candidates;
        for (const DeviceId id : candidates_for(*job.lane, devices)) {
            const Seconds alone =
                run_time(job, id, devices) * static_cast<double>(job.spec.shape.units);
            candidates.push_back({id, 1 / alone, devices[id].spec.on_host_cores});
        }
        if (candidates.empty()) {
            return nullptr;
        }
        partition = std::make_shared<Partition>(std::move(candidates));
    }
    for_each_sliced(job.spec, [&](BufferId buffer) { habits[buffer].partition = partition; });
    return partition;
}

} // namespace clsched::plan
