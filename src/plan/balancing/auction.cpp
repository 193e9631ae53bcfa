#include "plan/balancing/auction.hpp"

#include "plan/cost/sizing.hpp"
#include "plan/placing/affinity.hpp"

#include <algorithm>
#include <tuple>

namespace clsched::plan {
namespace {

/// This ranks an unmeasured device that is busy after any measured one.
constexpr Seconds unknown_time = 1e6;

struct Bid {
    Offer offer;
    /// It is taken to measure the device rather than for its predicted end.
    bool explores = false;
    Seconds finish = 0;
};

class Auction {
public:
    Auction(const Lane& lane, const Situation& situation)
        : lane_(lane), job_(*lane.head()), next_(job_.waiting.back()), situation_(situation) {}

    std::optional<Bid> bid(DeviceId id) {
        const Device& device = situation_.devices[id];
        const Speed& speed = lane_.profile->devices[id].speed;
        if (device.spec.is_host && job_.spec.shape.units == 1) {
            // A host step may block for any time, so none should wait for a busy thread.
            if (!has_other_devices()) {
                return Bid{{id, 1, 0}, true, 0};
            }
            // A twin may take a thousand times as long as its kernel, and cannot be raced.
            if (lane_.top().jobs.size() < tuning::backlog_for_twins &&
                (!speed.trusted() || neglected(id))) {
                return std::nullopt;
            }
        }
        // After a failure, a device that has yet to finish anything could be broken too, and
        // would use up the chunk's retries.
        if (next_.failures > 0 && !speed.measured() && (!device.idle() || outlook().has_witness)) {
            return std::nullopt;
        }
        if (!is_worth_joining(lane_, id, situation_.devices, situation_.now)) {
            return std::nullopt;
        }
        if (device.spec.on_host_cores && cannot_shorten_the_job(speed) && !neglected(id)) {
            return std::nullopt;
        }
        if (!speed.trusted()) {
            return probe(id, device);
        }
        if (gathers_a_batch(id, device)) {
            return std::nullopt;
        }
        std::optional<Bid> bid = balanced(id, device, speed);
        if (!bid && device.idle() && neglected(id)) {
            const ChunkSize size = chunk_size(job_, id, device, 0);
            return Bid{{id, std::min(size.least, next_.units()), 0}, true, 0};
        }
        return bid;
    }

private:
    [[nodiscard]] bool has_other_devices() const {
        return std::ranges::any_of(*lane_.devices, [&](DeviceId id) {
            return is_device_for(lane_, id, situation_.devices);
        });
    }

    /// A split job that does not fill an idle GPU ends no sooner for giving a part to a CPU, unless
    /// that is quicker at all of it.
    [[nodiscard]] bool cannot_shorten_the_job(const Speed& on_cpu) const {
        const Shape& shape = job_.spec.shape;
        return shape.units > 1 && !shape.bound_to_data &&
               std::ranges::any_of(*lane_.devices, [&](DeviceId id) {
                   const Device& gpu = situation_.devices[id];
                   return !gpu.spec.on_host_cores && gpu.idle() &&
                          would_run(lane_, id, situation_.devices, situation_.now) &&
                          units_that_fill(shape, gpu.spec) >= static_cast<double>(shape.units) &&
                          (!on_cpu.trusted() ||
                           on_cpu.rate() < lane_.profile->devices[id].speed.rate());
               });
    }

    /// A lane holds back only for its own batches. Waiting for the others' could last for ever,
    /// since their lanes would fill the room that it leaves.
    [[nodiscard]] std::size_t own_batches(const Device& device) const {
        return static_cast<std::size_t>(std::ranges::count(device.batches, &lane_, &Batch::lane));
    }

    /// A device that is kept busy lets small jobs pile up, since one at a time each would cost a
    /// wake-up and two transfers of its own.
    [[nodiscard]] bool gathers_a_batch(DeviceId id, const Device& device) const {
        const Profile::Entry& entry = lane_.profile->devices[id];
        return job_.spec.shape.small && own_batches(device) > device.spec.exec_queues &&
               lane_.top().jobs.size() < batch_length(entry) &&
               lane_.top().items < batch_items(entry.speed, device);
    }

    /// Nothing queues behind a batch whose length is anyone's guess, unless it has nowhere else
    /// to go and cannot be sized better later.
    [[nodiscard]] std::optional<Bid> probe(DeviceId id, const Device& device) const {
        const bool bound_to_it = lane_.devices->size() == 1 && job_.spec.shape.units == 1;
        if (own_batches(device) >= device.spec.exec_queues && !bound_to_it) {
            return std::nullopt;
        }
        return Bid{{id, trimmed(chunk_size(job_, id, device, 0)), 0},
                   device.idle(),
                   device.idle() ? 0 : unknown_time + load_of(device, situation_.now).backlog};
    }

    std::optional<Bid> balanced(DeviceId id, const Device& device, const Speed& speed) {
        const Load load = load_of(device, situation_.now);
        const Seconds unit_finish = finish_time(speed, load, job_.items(1));

        // While the end is far off nothing need be compared, which keeps a decision's cost
        // independent of the number of devices. No horizon can be nearer than this bound.
        Seconds horizon = lane_.top().items / lane_.profile->total_rate;
        const bool alone = lane_.devices->size() == 1;
        const bool far =
            horizon > unit_finish + (tuning::chunks_to_the_end * tuning::longest_chunk) &&
            !device.spec.on_host_cores;
        if (!alone && !far) {
            if (device.spec.on_host_cores && outlook().spare_the_host) {
                return std::nullopt;
            }
            horizon = outlook().horizon;
        }

        ChunkSize size = chunk_size(job_, id, device, horizon);
        if (size.ramping && own_batches(device) > device.spec.exec_queues) {
            return std::nullopt;
        }
        double share = never;
        if (!alone) {
            share = (horizon - load.backlog) * speed.rate() / load.slowdown;
            const double least = job_.items(std::min(size.least, next_.units()));
            if (share < least && !may_overshoot(finish_time(speed, load, least), least)) {
                return std::nullopt;
            }
            if (share < job_.items(size.wanted)) {
                const double units = std::max(share, 0.0) / job_.items(1);
                size.wanted = std::max(size.least, static_cast<std::uint64_t>(units));
            }
        }
        return Bid{
            {id, trimmed(size), std::min(share, batch_items(speed, device))}, false, unit_finish};
    }

    /// Whether to take an indivisible piece that would end after the horizon. The others' pieces
    /// are indivisible too, so they will overshoot it by about half of one.
    bool may_overshoot(Seconds finish, double items) {
        const Outlook& all = outlook();
        if (all.first.speed == nullptr) {
            return true;
        }
        const Speed& rival = *all.first.speed;
        return finish <= std::max(all.horizon + (rival.time_for(items) / 2),
                                  finish_time(rival, all.first.load, items));
    }

    /// Takes a sliver along rather than leave it for a launch of its own.
    [[nodiscard]] std::uint64_t trimmed(const ChunkSize& size) const {
        const std::uint64_t left = next_.units();
        const bool all =
            left <= size.wanted || (left - size.wanted < size.least / 2 && left <= size.most);
        return all ? left : size.wanted;
    }

    [[nodiscard]] bool neglected(DeviceId id) const {
        const Profile::Entry& entry = lane_.profile->devices[id];
        const Seconds piece = finish_time(entry.speed, {}, job_.items(1));
        const Seconds least = job_.spec.shape.units > 1 || situation_.devices[id].spec.on_host_cores
                                  ? tuning::long_neglect
                                  : 0;
        return next_.failures == 0 &&
               lane_.profile->busy - entry.measured_at > std::max(least, tuning::neglect * piece);
    }

    const Outlook& outlook() {
        if (!std::exchange(has_outlook_, true)) {
            outlook_ = outlook_of(lane_, situation_.devices, situation_.reserved, situation_.now);
        }
        return outlook_;
    }

    const Lane& lane_;
    const Job& job_;
    const Span& next_;
    const Situation& situation_;
    Outlook outlook_;
    bool has_outlook_ = false;
};

} // namespace

std::optional<Offer> best_offer(const Lane& lane, const Situation& situation) {
    // Unmeasured devices first, or they would never be measured. Then the earliest end, so that no
    // device takes a second piece while an idle one would finish it sooner.
    const auto rank = [&](const Bid& bid) {
        return std::tuple(!bid.explores, bid.finish,
                          situation.devices[bid.offer.device].spec.on_host_cores);
    };
    Auction auction(lane, situation);
    std::optional<Bid> best;
    for (const DeviceId id : situation.with_capacity) {
        if (!can_run(lane, id, situation.devices) ||
            !std::ranges::binary_search(*lane.devices, id)) {
            continue;
        }
        const std::optional<Bid> bid = auction.bid(id);
        if (bid && (!best || rank(*bid) < rank(*best))) {
            best = bid;
        }
        // Host threads come last, and are all alike.
        const DeviceSpec& spec = situation.devices[id].spec;
        if (best && best->explores && (!spec.on_host_cores || spec.is_host) &&
            best->offer.device == id) {
            break;
        }
    }
    return best ? std::optional(best->offer) : std::nullopt;
}

} // namespace clsched::plan
