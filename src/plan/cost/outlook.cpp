#include "plan/cost/outlook.hpp"
#include "plan/placing/affinity.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

struct Capacity {
    Seconds backlog = 0;
    double rate = 0;
};

using Capacities = nofail::small_vector<Capacity, 8>;

bool should_spare_the_host(const Lane& lane, const Devices& devices, Seconds now) {
    double host_rate = 0;
    double linked_rate = 0;
    for (const DeviceId id : *lane.devices) {
        const Speed& speed = lane.profile->devices[id].speed;
        if (!would_run(lane, id, devices, now) || !speed.trusted()) {
            continue;
        }
        (devices[id].spec.on_host_cores ? host_rate : linked_rate) += speed.rate();
    }
    const Shape& shape = lane.head()->spec.shape;

    if (shape.units == 1 && shape.items_per_unit < tuning::task_bound_by_feeding * linked_rate &&
        host_rate < linked_rate) {
        return true;
    }
    const double traffic = linked_rate / shape.items_per_unit * shape.traffic_per_unit;
    // Where copies into staging are the limit, a device on the same cores needs those copies too.
    if (shape.staged && traffic > tuning::busy_link) {
        return host_rate < tuning::host_advantage_over_staging * linked_rate;
    }
    return host_rate <
           tuning::worthwhile_share * std::min(traffic / tuning::busy_link, 1.0) * linked_rate;
}

/// Pours `items` over the devices' backlogs, and returns the level that they reach.
Seconds fill(Capacities& capacities, double items) {
    Seconds level = 0;
    while (!capacities.empty()) {
        double work = items;
        double rate = 0;
        for (const Capacity& capacity : capacities) {
            work += capacity.backlog * capacity.rate;
            rate += capacity.rate;
        }
        level = work / rate;
        const auto dry = std::ranges::remove_if(
            capacities, [&](const Capacity& c) { return c.backlog > level; });
        if (dry.empty()) {
            break;
        }
        capacities.erase(dry.begin(), dry.end());
    }
    return level;
}

} // namespace

Load load_of(const Device& device, Seconds now, const Batch* last) {
    if (device.idle()) {
        return {};
    }
    const Batch& oldest = *device.batches.front();
    Seconds queued = 0;
    for (const Batch* batch : device.batches) {
        queued += batch == &oldest ? 0 : batch->expected;
        if (batch == last) {
            break;
        }
    }
    const Seconds elapsed = now - device.since;
    // The first batch into an empty pipeline goes through every stage with nothing to hide behind.
    const Seconds allowed =
        (2 * oldest.expected) + oldest.profile->devices[oldest.device].speed.latency();
    if (elapsed <= allowed) {
        return {std::max(oldest.expected - elapsed, 0.0) + queued, 1, allowed - elapsed};
    }
    // With nothing else to go on, expect it to take as long again as it is late.
    const double slowdown = oldest.expected > 0 ? elapsed / allowed * 2 : 1;
    return {elapsed - oldest.expected + (queued * slowdown), slowdown, allowed - elapsed};
}

Seconds finish_time(const Speed& speed, const Load& load, double items) {
    return std::max(load.backlog + (speed.time_for(items) * load.slowdown), speed.latency());
}

bool is_worth_joining(const Lane& lane, DeviceId id, const Devices& devices, Seconds now) {
    const Job& job = *lane.head();
    bool has_sharer = false;
    double rate = 0;
    for (const DeviceId sharer : job.sharers) {
        if (sharer == id) {
            return true;
        }
        const Speed& speed = lane.profile->devices[sharer].speed;
        if (!devices[sharer].spec.is_host && can_run(lane, sharer, devices) &&
            std::ranges::binary_search(*lane.devices, sharer)) {
            has_sharer = true;
            rate += speed.trusted() ? speed.rate() : 0;
        }
    }
    if (!has_sharer) {
        return true;
    }
    const Seconds journey = travel_time(job.spec.shape.shared_bytes, devices[id]);
    const Seconds time = rate > 0 ? job.queued_items / rate : now - job.shared_at;
    return time > tuning::least_saving + (2 * journey);
}

Outlook outlook_of(const Lane& lane, const Devices& devices, const PerDevice<Seconds>& reserved,
                   Seconds now) {
    Outlook outlook;
    outlook.spare_the_host = should_spare_the_host(lane, devices, now);
    Capacities capacities;
    capacities.reserve(lane.devices->size());
    Seconds earliest = never;
    for (const DeviceId id : *lane.devices) {
        const Device& device = devices[id];
        const Speed& speed = lane.profile->devices[id].speed;
        if (!would_run(lane, id, devices, now)) {
            continue;
        }
        outlook.has_witness |= speed.measured() || !device.idle();
        if (!speed.trusted() || (outlook.spare_the_host && device.spec.on_host_cores)) {
            continue;
        }
        Load load = load_of(device, now);
        if (!reserved.empty() && !device.idle()) {
            load.backlog = std::max(load.backlog, reserved[id]);
        }
        capacities.push_back({load.backlog, speed.rate() / load.slowdown});
        const Seconds finish = finish_time(speed, load, lane.head()->items(1));
        if (finish < earliest) {
            earliest = finish;
            outlook.first = {&speed, load};
        }
    }
    outlook.horizon = fill(capacities, lane.top().items);
    return outlook;
}

} // namespace clsched::plan
