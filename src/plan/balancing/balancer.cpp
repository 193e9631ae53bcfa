#include "plan/balancing/balancer.hpp"

#include "plan/balancing/speculation.hpp"
#include "plan/cost/sizing.hpp"

#include <algorithm>

namespace clsched::plan {

void Balancer::serve(Seconds now) {
    for (bool more = queue_.size() > 0; more && !devices_.with_capacity().empty();) {
        Lanes lanes;
        more = collect(lanes);
        more &= serve(lanes, now);
    }
}

bool Balancer::is_paused(const Lane& lane) const {
    const Job& job = *lane.head();
    return job.held > tuning::held_chunks_per_device * (devices_.all().size() + 1) ||
           (job.spec.data != nullptr && data_.state() != DataPlanner::State::valid);
}

/// Only the first few lanes of each set of devices are considered, so that a decision costs the
/// same however many wait. Lanes that no device could take now do not count among these.
bool Balancer::collect(Lanes& lanes) const {
    bool any_left_out = false;
    for (const auto& [set, queued] : queue_.lanes()) {
        std::size_t looked_at = 0;
        std::size_t servable = 0;
        for (const Lane& lane : queued) {
            if (queued.size() <= tuning::lanes_considered) {
                lanes.push_back(&lane);
                continue;
            }
            bool has_takers = false;
            bool can_be_taken = false;
            for (const DeviceId id : devices_.with_capacity()) {
                if (!can_be_taken && std::ranges::binary_search(*set, id)) {
                    has_takers = true;
                    can_be_taken = can_run(lane, id, devices_.all()) && !is_paused(lane);
                }
            }
            // A lane that is passed over still reserves its devices against later ones.
            const bool is_early = looked_at++ < tuning::lanes_considered;
            if (can_be_taken || is_early) {
                lanes.push_back(&lane);
            }
            servable += can_be_taken ? 1 : 0;
            if (servable == tuning::lanes_considered || !has_takers) {
                any_left_out |= has_takers;
                break;
            }
        }
    }
    return any_left_out;
}

bool Balancer::serve(Lanes& lanes, Seconds now) {
    const Devices& devices = devices_.all();
    PerDevice<Seconds> reserved;
    const Situation situation{devices, devices_.with_capacity(), reserved, now};
    bool any_taken = false;
    while (!lanes.empty() && !devices_.with_capacity().empty()) {
        const auto first =
            std::ranges::min_element(lanes, {}, [](const Lane* lane) { return *lane->rank; });
        const Lane& lane = **first;
        const bool paused = is_paused(lane);
        std::optional<Offer> offer = paused ? std::nullopt : best_offer(lane, situation);
        if (offer && must_wait_for_room(lane.head()->spec, *offer)) {
            offer.reset();
        }
        if (offer) {
            assign(lane, *offer, now);
            any_taken = true;
        } else if (!paused && lanes.size() > 1) {
            // Later lanes must not count on a device that will be busy with this one.
            const Seconds horizon = outlook_of(lane, devices, reserved, now).horizon;
            reserved.resize(devices.size());
            for (const DeviceId id : *lane.devices) {
                reserved[id] = std::max(reserved[id], can_run(lane, id, devices) ? horizon : 0);
            }
        }
        if (!offer || lane.levels.empty()) {
            lanes.erase(first);
        }
    }
    return any_taken;
}

/// No Buffer's allocation can make way for a batch until the data plan is made anew.
bool Balancer::must_wait_for_room(const JobSpec& job, const Offer& offer) const {
    const std::uint64_t held = data_.allocator(offer.device).confirmed_bytes();
    return data_.state() != DataPlanner::State::valid && held > 0 &&
           held + memory_for(job.shape, offer.units) > devices_[offer.device].budget;
}

void Balancer::assign(const Lane& lane, const Offer& offer, Seconds now) {
    const Device& device = devices_[offer.device];
    const Profile::Entry& entry = lane.profile->devices[offer.device];
    Batch& batch = batches_.open(offer.device, lane.profile, now);
    const int priority = lane.head()->spec.priority;
    double room = static_cast<double>(device.budget) / double{tuning::budget_over_shared_batch};

    for (std::uint64_t units = offer.units;;) {
        // A copy, since the job may leave the queue below.
        const std::shared_ptr<Job> job = lane.head(); // NOLINT(performance-unnecessary-copy-*)
        const bool shares = may_share_a_batch(*job, device) && units == job->spec.shape.units;
        Span& waiting = job->waiting.back();
        Span taken = waiting;
        taken.end = waiting.begin += units;
        BatchTracker::add_chunk(batch, job, taken);
        if (waiting.units() == 0) {
            job->waiting.pop_back();
        }
        queue_.update(job);
        queue_.charge(job, entry.speed.measured() ? entry.speed.time_for(job->items(units))
                                                  : tuning::guessed_time);
        room -= static_cast<double>(memory_for(job->spec.shape, units));

        if (!shares || lane.levels.empty() || batch.attempts.size() == batch_length(entry) ||
            room < 0) {
            break;
        }
        const Job& next = *lane.head();
        units = next.spec.shape.units;
        if (!may_share_a_batch(next, device) || next.spec.priority != priority ||
            batch.items + next.items(units) > offer.batch_items) {
            break;
        }
    }
    batches_.send(batch, true);
}

Seconds Balancer::speculate(Seconds now) {
    const PerDevice<Seconds> reserved;
    while (!batches_.empty()) {
        const Speculation speculation =
            find_speculative_copy({devices_.all(), devices_.with_capacity(), reserved, now});
        if (!speculation.copy) {
            return std::max(speculation.review_at,
                            queue_.size() == 0 ? now : now + tuning::unhurried_review);
        }
        const Batch& original = *speculation.copy->batch;
        Batch& batch = batches_.open(speculation.copy->challenger, original.profile, now);
        for (const Batch::Attempt& attempt : original.attempts) {
            if (attempt.chunk && may_duplicate(*attempt.chunk)) {
                attempt.chunk->duplicated = true;
                BatchTracker::add_attempt(batch, attempt.chunk);
            }
        }
        batches_.send(batch, false);
    }
    return never;
}

} // namespace clsched::plan
