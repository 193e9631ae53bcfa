// Turns the policy's choices into batches.

#include "plan/balancing/speculation.hpp"
#include "plan/cost/sizing.hpp"
#include "plan/planner.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

bool can_share_a_batch(const Job& job) {
    const Span& next = job.waiting.back();
    return job.spec.shape.small && !next.alone && next.units() == job.spec.shape.units;
}

} // namespace

Decisions Planner::dispatch(Seconds now) {
    bool with_buffers = mend(now);
    // Each of the two can give the other more to do.
    while (std::exchange(hope_changed_, false) || troubled_) {
        end_hopeless_jobs();
        with_buffers = mend(now);
    }
    if (with_buffers) {
        place_jobs(now);
        with_buffers = mend(now);
        start_ready(false, now);
    }
    serve_lanes(with_buffers, now);
    start_ready(true, now);
    decisions_.commands = residency_.take_errands();
    decisions_.freed = residency_.take_freed();
    // A submission alone makes no race worthwhile, and there may be thousands between two batches.
    if (std::exchange(loads_changed_, false) || now >= review_at_) {
        review_at_ = never;
        speculate(now);
    }
    decisions_.review_at = review_at_;
    return std::exchange(decisions_, {});
}

void Planner::serve_lanes(bool with_buffers, Seconds now) {
    if (with_capacity_.empty()) {
        return;
    }
    // Results that wait for a slow reduction must not pile up without bound.
    const std::size_t most_held = 8 * (devices_.size() + 1);
    PerDevice<Seconds> reserved;
    const Situation situation{devices_, with_capacity_, reserved, now};
    nofail::small_vector<Lane*, 8> lanes(queue_.lanes().begin(), queue_.lanes().end());
    while (!lanes.empty() && !with_capacity_.empty()) {
        const auto first = std::ranges::min_element(lanes, WorkQueue::precedes);
        Lane& lane = **first;
        const bool paused =
            lane.head()->held > most_held || (!with_buffers && lane.head()->spec.data != nullptr);
        std::optional<Offer> offer = paused ? std::nullopt : best_offer(lane, situation);
        // No window can make way for it until the plan is made anew.
        if (offer && !with_buffers && is_crowded(lane.head()->spec, *offer)) {
            offer.reset();
        }
        if (offer) {
            assign(lane, *offer, now);
        } else if (!paused && lanes.size() > 1) {
            // Later lanes must not count on a device that will be busy with this one.
            const Seconds horizon = outlook_of(lane, devices_, reserved, now).horizon;
            reserved.resize(devices_.size());
            for (const DeviceId id : *lane.devices) {
                reserved[id] = std::max(reserved[id], can_run(lane, id, devices_) ? horizon : 0);
            }
        }
        if (!offer || lane.levels.empty()) {
            lanes.erase(first);
        }
    }
}

void Planner::assign(Lane& lane, const Offer& offer, Seconds now) {
    Batch& batch = open_batch(offer.device, lane.profile, now);
    const int priority = lane.head()->spec.priority;
    // A host thread works in place, so a batch of several could not be given back.
    const std::size_t length =
        devices_[offer.device].spec.is_host ? 1 : batch_length(lane.profile->devices[offer.device]);
    double room = static_cast<double>(devices_[offer.device].budget) / 8;

    for (std::uint64_t units = offer.units;;) {
        // A copy, since the job may leave the queue below.
        const std::shared_ptr<Job> job = lane.head(); // NOLINT(performance-unnecessary-copy-*)
        const Shape& shape = job->spec.shape;
        const bool shares = can_share_a_batch(*job) && units == shape.units;
        Span& waiting = job->waiting.back();
        const std::shared_ptr<Chunk> chunk = make_chunk(job, waiting);
        chunk->span.end = waiting.begin += units;
        if (waiting.units() == 0) {
            job->waiting.pop_back();
        }
        queue_.update(job);
        const Speed& speed = lane.profile->devices[offer.device].speed;
        queue_.charge(job,
                      speed.measured() ? speed.time_for(job->items(units)) : longest_chunk / 10);
        add_attempt(batch, chunk);
        room -= shape.fixed_bytes + (shape.bytes_per_unit * static_cast<double>(units));

        if (!shares || lane.levels.empty() || batch.attempts.size() == length || room < 0) {
            break;
        }
        const Job& next = *lane.head();
        units = next.spec.shape.units;
        if (!can_share_a_batch(next) || next.spec.priority != priority ||
            batch.items + next.items(units) > offer.batch_items) {
            break;
        }
    }
    send(batch, true);
}

void Planner::speculate(Seconds now) {
    const PerDevice<Seconds> reserved;
    while (!batches_.empty()) {
        const Speculation outlook =
            find_speculative_copy({devices_, with_capacity_, reserved, now});
        if (!outlook.copy) {
            // While work is still waiting, a late review costs little, and each one wakes a thread.
            constexpr Seconds unhurried = 5e-3;
            review_at_ =
                std::max(outlook.review_at, queue_.lanes().empty() ? now : now + unhurried);
            return;
        }
        const Batch& original = *outlook.copy->batch;
        Batch& batch = open_batch(outlook.copy->challenger, original.profile, now);
        for (const Batch::Attempt& attempt : original.attempts) {
            if (attempt.chunk && may_duplicate(*attempt.chunk)) {
                attempt.chunk->duplicated = true;
                add_attempt(batch, attempt.chunk);
            }
        }
        send(batch, false);
    }
}

Batch& Planner::open_batch(DeviceId device, const std::shared_ptr<Profile>& profile, Seconds now) {
    const BatchId id = residency_.next_id();
    Batch& batch = batches_[id];
    batch.id = id;
    batch.device = device;
    batch.profile = profile;
    batch.assigned_at = now;
    return batch;
}

void Planner::add_attempt(Batch& batch, const std::shared_ptr<Chunk>& chunk) {
    chunk->attempts.push_back({batch.id, batch.attempts.size()});
    batch.attempts.push_back({chunk});
    batch.lane = chunk->job->lane;
    batch.has_rivals |= chunk->job->spec.devices->size() > 1;
    batch.small = chunk->job->spec.shape.small && chunk->job->spec.shape.units == 1;
    batch.items += chunk->job->items(chunk->span.units());
}

std::shared_ptr<Chunk> Planner::make_chunk(const std::shared_ptr<Job>& job, const Span& span) {
    auto chunk = nofail::make_shared<Chunk>();
    chunk->job = job;
    chunk->span = span;
    ++job->chunks_out;
    return chunk;
}

void Planner::send(Batch& batch, bool may_wait) {
    batch.expected = batch.profile->devices[batch.device].speed.time_for(batch.items);
    occupy(batch);
    if (may_wait && !paused_ && needs_admission(batch)) {
        admit(batch, {}, batch.assigned_at + batch.expected);
    } else {
        announce(batch);
    }
}

void Planner::occupy(Batch& batch) {
    Device& device = devices_[batch.device];
    if (device.idle()) {
        device.since = batch.assigned_at;
    }
    for (const Batch* earlier : device.batches) {
        batch.behind_others += earlier->lane == batch.lane ? 0 : earlier->expected;
    }
    device.batches.push_back(&batch);
    update_capacity(batch.device);
}

void Planner::announce(Batch& batch) {
    const Device& device = devices_[batch.device];
    batch.started = true;
    Assignment assignment{batch.id,
                          batch.device,
                          {},
                          batch.expected,
                          device.budget,
                          never,
                          std::move(batch.windows),
                          std::move(batch.traffic),
                          batch.epoch};
    const Chunk& first = *batch.attempts.front().chunk;
    if (device.batches.size() == 1 && batch.expected > 0 && first.job->waiting.empty()) {
        assignment.lone_end =
            batch.assigned_at + batch.profile->devices[batch.device].speed.latency();
    }
    assignment.pieces.reserve(batch.attempts.size());
    for (const Batch::Attempt& attempt : batch.attempts) {
        const Chunk& chunk = *attempt.chunk;
        assignment.pieces.push_back({chunk.job->id, chunk.span.begin, chunk.span.end});
    }
    decisions_.assignments.push_back(std::move(assignment));
}

} // namespace clsched::plan
