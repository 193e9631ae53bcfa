#include "plan/placing/placement.hpp"

#include "plan/cost/outlook.hpp"

#include <algorithm>
#include <ranges>
#include <span>

namespace clsched::plan {
namespace {

struct Prospect {
    DeviceId device{};
    Seconds run = 0;
    Seconds travel = 0;
    Seconds finish = 0;
};

/// What one task would gain if its data were already with another device.
struct Alternative {
    const Prospect* prospect = nullptr;
    Seconds gain = 0;
};

Seconds free_at(const Device& device, Seconds now) {
    return now + load_of(device, now).backlog + device.placed_time;
}

/// The writer's device may have fallen behind its plan. Were that ignored, any other device would
/// seem able to start sooner, and a chain would go to and fro.
Seconds written_at(const Distance& distance, const Devices& devices, Seconds now) {
    if (distance.writers_device == host_memory) {
        return distance.due;
    }
    const Device& device = devices[distance.writers_device];
    Seconds end = free_at(device, now);
    for (const Batch* batch : device.batches) {
        end -= batch->id > distance.writer ? batch->expected : 0;
    }
    for (auto next = device.placed.upper_bound(distance.writer); next != device.placed.end();
         ++next) {
        end -= next->second->expected;
    }
    return std::max(end, distance.due);
}

bool has_nothing_to_do(const Device& device) {
    return device.idle() && device.placed.empty();
}

Alternative best_alternative(const Prospect& best, std::span<const Prospect> prospects,
                             const Devices& devices) {
    Alternative alternative;
    for (const Prospect& other : prospects) {
        const Seconds sooner = best.finish - (other.finish - other.travel);
        // A shorter queue is no lasting gain, since the chain would bring its own along.
        const Seconds gain = has_nothing_to_do(devices[other.device])
                                 ? std::max(std::min(sooner, best.run), best.run - other.run)
                                 : best.run - other.run;
        if (&other != &best && sooner > 0 &&
            gain > std::max(alternative.gain, tuning::clear_margin * best.run)) {
            alternative = {&other, gain};
        }
    }
    return alternative;
}

/// The tasks that are waiting depend on none but placed ones, so an idle GPU can take one for as
/// long as the others need for the rest. That also measures it again, at no cost.
const Prospect* idle_taker(const Job& job, const Prospect& best,
                           std::span<const Prospect> prospects, const Devices& devices,
                           bool brief) {
    const Seconds backlog = best.run * static_cast<double>(job.lane->unplaced - 1) /
                            static_cast<double>(prospects.size());
    for (const Prospect& other : prospects) {
        const Device& idle = devices[other.device];
        const Seconds cost = other.run + (2 * other.travel);
        const bool is_left_out =
            brief ? stands_in(*job.lane, best.device, devices) && other.run >= best.run
                  : (1 - tuning::clear_margin) * other.run > best.run;
        if (is_left_out && has_nothing_to_do(idle) &&
            ((!brief && cost < backlog && !idle.spec.on_host_cores) ||
             deserves_a_trial(*job.lane, other.device, idle, cost))) {
            return &other;
        }
    }
    return nullptr;
}

} // namespace

std::optional<Placement> choose_placement(const Job& job, const Devices& devices,
                                          const Coherence& coherence, Affinities& affinities,
                                          Seconds now) {
    const auto candidates = candidates_for(*job.lane, devices);
    const bool brief = std::ranges::any_of(
        candidates, [&](DeviceId id) { return run_time(job, id, devices) < tuning::brief_task; });
    // Brief tasks would go to the same device later, and are cheapest to place while they are
    // fresh. A CPU may only be standing in for a GPU that has yet to be built for or measured.
    const auto has_room = [&](DeviceId id) {
        return brief && !stands_in(*job.lane, id, devices)
                   ? devices[id].placed.size() < tuning::most_placed_brief_batches
                   : may_queue_for(devices[id], job);
    };
    if (std::ranges::none_of(candidates, has_room)) {
        return std::nullopt;
    }
    const Footprints& footprints = job.spec.data->of_first_unit();
    nofail::small_vector<Prospect, 8> prospects;
    for (const DeviceId id : candidates) {
        const Device& device = devices[id];
        const Distance distance = candidates.size() == 1
                                      ? Distance{}
                                      : coherence.distance(footprints, location_of(id, device));
        Prospect prospect{id, run_time(job, id, devices),
                          travel_time(distance.to_upload, device) +
                              travel_time(distance.to_download, device)};
        if (brief) {
            prospect.run =
                std::max(prospect.run, device.spec.on_host_cores ? tuning::brief_task_on_a_cpu
                                                                 : tuning::brief_task);
        }
        const Seconds start =
            brief ? now : std::max(free_at(device, now), written_at(distance, devices, now));
        // The travel time also counts when the device is busy meanwhile, since the link is not
        // free.
        prospect.finish = start + prospect.travel + prospect.run;
        prospects.push_back(prospect);
    }
    const std::span<const Prospect> all(prospects.data(), prospects.size());
    const Prospect& best = *std::ranges::min_element(prospects, {}, &Prospect::finish);
    if (const Prospect* idle = idle_taker(job, best, all, devices, brief)) {
        return Placement{idle->device, idle->finish};
    }
    // One task seldom pays for a move, but a chain of them does. So the data moves once staying
    // has cost as much as moving would.
    const auto written = std::ranges::find_if(
        footprints, [](const Footprint& own) { return !own.output().empty(); });
    Seconds& regret =
        affinities[(written == footprints.end() ? footprints.front() : *written).data].regret;
    const auto [other, gain] = best_alternative(best, all, devices);
    const Seconds after = other != nullptr ? regret + gain : 0;
    const bool moves = other != nullptr && after > 2 * other->travel;
    const Prospect& chosen = moves ? *other : best;

    const Device& device = devices[chosen.device];
    const bool guessing =
        !job.lane->profile->devices[chosen.device].speed.trusted() && job.lane->devices->size() > 1;
    const auto of_this_lane = [&](const Batch* batch) { return batch->lane == job.lane; };
    if (!has_room(chosen.device) ||
        (guessing && (std::ranges::any_of(device.batches, of_this_lane) ||
                      std::ranges::any_of(std::views::values(device.placed), of_this_lane)))) {
        return std::nullopt;
    }
    regret = moves ? 0 : after;
    return Placement{chosen.device, chosen.finish};
}

} // namespace clsched::plan
