#include "plan/batch_tracker.hpp"

#include "plan/cost/sizing.hpp"
#include "plan/placing/partition.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

void add_to_demand(Demand& demand, const JobSpec& job, const Span& span) {
    const std::size_t first = demand.footprints.size();
    if (job.data != nullptr && span.units() == job.shape.units) {
        const Footprints& all = job.data->of_all(span.units());
        demand.footprints.insert(demand.footprints.end(), all.begin(), all.end());
    } else if (job.data != nullptr) {
        job.data->add_footprints(span.begin, span.end, demand.footprints);
    }
    if (job.shape.needs_transient) {
        std::uint64_t bytes = memory_for(job.shape, span.units()) + tuning::slack_per_piece;
        for (std::size_t i = first; i < demand.footprints.size(); ++i) {
            bytes -= std::min(bytes, demand.footprints[i].bounds().size());
        }
        demand.transient += bytes;
    }
}

} // namespace

bool may_share_a_batch(const Job& job, const Device& device) {
    const Span& next = job.waiting.back();
    // A host thread works in place, so a batch of several could not be given back.
    return job.spec.shape.small && !next.alone && next.units() == job.spec.shape.units &&
           !device.spec.is_host;
}

Batch* BatchTracker::find(BatchId id) {
    const auto found = batches_.find(id);
    return found == batches_.end() ? nullptr : &found->second;
}

Batch& BatchTracker::open(DeviceId device, const std::shared_ptr<Profile>& profile, Seconds now) {
    const BatchId id = data_.commands().next_id();
    Batch& batch = batches_[id];
    batch.id = id;
    batch.device = device;
    batch.profile = profile;
    batch.assigned_at = now;
    return batch;
}

void BatchTracker::add_chunk(Batch& batch, const std::shared_ptr<Job>& job, const Span& span) {
    CLSCHED_ASSERT(job->is_open() && span.begin < span.end && span.end <= job->spec.shape.units);
    const auto chunk = nofail::make_shared<Chunk>();
    chunk->job = job;
    chunk->span = span;
    ++job->chunks_out;
    add_attempt(batch, chunk);
}

void BatchTracker::add_attempt(Batch& batch, const std::shared_ptr<Chunk>& chunk) {
    Job& job = *chunk->job;
    if (job.spec.shape.shared_bytes > 0 && std::ranges::count(job.sharers, batch.device) == 0) {
        job.sharers.push_back(batch.device);
        job.shared_at = std::min(job.shared_at, batch.assigned_at);
    }
    chunk->attempts.push_back({batch.id, batch.attempts.size()});
    batch.attempts.push_back({chunk});
    batch.lane = job.lane;
    // A second attempt at an admitted batch could write a Buffer twice, or read it after a later
    // job has written it.
    batch.has_rivals |= job.spec.devices->size() > 1 && batch.epoch == 0;
    batch.small = job.spec.shape.small && job.spec.shape.units == 1;
    batch.items += job.items(chunk->span.units());
}

void BatchTracker::send(Batch& batch, bool may_wait) {
    batch.expected = batch.profile->devices[batch.device].speed.time_for(batch.items);
    devices_.occupy(batch);
    if (may_wait && data_.state() != DataPlanner::State::draining && needs_admission(batch)) {
        admit(batch, {}, batch.assigned_at + batch.expected);
    } else {
        announce(batch);
    }
}

void BatchTracker::place(Batch& batch, const Regions& hints, Seconds due) {
    batch.priority = batch.attempts.front().chunk->job->spec.priority;
    batch.expected = batch.profile->devices[batch.device].speed.time_for(batch.items);
    devices_.place(batch);
    admit(batch, hints, std::max(due, batch.assigned_at + devices_[batch.device].placed_time));
}

bool BatchTracker::extend(Batch& batch, const std::shared_ptr<Job>& job, Seconds due) {
    Demand demand = demand_for(batch, due);
    add_to_demand(demand, job->spec, job->waiting.back());
    const std::optional<Admission> admission = data_.extend(demand);
    if (!admission) {
        return false;
    }
    if (admission->waits) {
        devices_.set_ready(batch, false);
    }
    batch.uniform &= batch.profile == job->lane->profile;
    add_chunk(batch, job, job->waiting.back());
    ++job->unstarted;
    batch.allocations.insert(batch.allocations.end(), admission->allocations.begin(),
                             admission->allocations.end());
    devices_.lengthen(batch, job->lane->profile->devices[batch.device].speed.time_for(
                                 job->items(job->spec.shape.units)));
    return true;
}

Demand BatchTracker::demand_for(const Batch& batch, Seconds due) const {
    const Device& device = devices_[batch.device];
    return {batch.id,      location_of(batch.device, device), {}, {}, 0,
            device.budget, device.spec.largest_allocation,    due};
}

Demand BatchTracker::demand_of_attempts(const Batch& batch, Seconds due) const {
    Demand demand = demand_for(batch, due);
    for (const Batch::Attempt& attempt : batch.attempts) {
        add_to_demand(demand, attempt.chunk->job->spec, attempt.chunk->span);
    }
    return demand;
}

/// A batch that uses no Buffer is admitted too if their allocations must make way for it.
bool BatchTracker::needs_admission(const Batch& batch) const {
    if (batch.attempts.front().chunk->job->spec.data != nullptr) {
        return true;
    }
    // The first test spares programs without Buffers the second. The margin is for allocations
    // that are planned before the batch has its memory.
    const std::uint64_t budget = devices_[batch.device].budget;
    const Allocator& allocator = data_.allocator(batch.device);
    return allocator.is_crowded(budget, budget) &&
           allocator.is_crowded(demand_of_attempts(batch, 0).transient, budget / 2);
}

void BatchTracker::admit(Batch& batch, const Regions& hints, Seconds due) {
    Demand demand = demand_of_attempts(batch, due);
    demand.hints = hints;
    Admission admission = data_.admit(demand);
    batch.allocations.assign(admission.allocations.begin(), admission.allocations.end());
    batch.traffic = std::move(admission.traffic);
    batch.epoch = data_.epoch();
    batch.has_rivals = false;
    for (const Batch::Attempt& attempt : batch.attempts) {
        ++attempt.chunk->job->unstarted;
    }
}

/// The batch's chunks are claimed at once: later batches count on it, so it cannot be skipped.
void BatchTracker::start(Batch& batch, Seconds now) {
    batch.assigned_at = now;
    if (batch.is_placed()) {
        devices_.occupy(batch);
    }
    for (const Batch::Attempt& attempt : batch.attempts) {
        CLSCHED_ASSERT(attempt.chunk->open());
        --attempt.chunk->job->unstarted;
    }
    claim(batch.id, Hold::retryable);
    data_.commands().start(batch.id);
    announce(batch);
}

void BatchTracker::announce(Batch& batch) {
    const Device& device = devices_[batch.device];
    CLSCHED_ASSERT(batch.stage == Batch::Stage::queued && device.health == Health::up);
    batch.stage = Batch::Stage::started;
    const bool is_lone =
        device.batches.size() == 1 && batch.attempts.front().chunk->job->waiting.empty();
    Assignment assignment{
        batch.id,
        batch.device,
        {},
        is_lone && batch.uniform
            ? batch.profile->devices[batch.device].speed.least_time_for(batch.items)
            : batch.expected,
        device.budget,
        is_lone,
        std::move(batch.allocations),
        std::move(batch.traffic),
        batch.epoch};
    assignment.pieces.reserve(batch.attempts.size());
    for (const Batch::Attempt& attempt : batch.attempts) {
        const Chunk& chunk = *attempt.chunk;
        assignment.pieces.push_back({chunk.job->id, chunk.span.begin, chunk.span.end});
    }
    decisions_.assignments.push_back(std::move(assignment));
}

Claim BatchTracker::claim(BatchId id, Hold hold) {
    Batch* batch = find(id);
    if (batch == nullptr) {
        return {};
    }
    batch->hold = hold;
    // Writes are confirmed here, since a device claims its batches in order and may deliver them
    // in any.
    if (hold == Hold::secured && batch->epoch != 0) {
        data_.succeed(id);
    }
    Claim claim;
    for (Batch::Attempt& attempt : batch->attempts) {
        if (!attempt.winner && attempt.chunk && attempt.chunk->open()) {
            attempt.winner = true;
            attempt.chunk->claimed = true;
            ++attempt.chunk->job->held;
            for (const AttemptId& other : attempt.chunk->attempts) {
                if (other.batch != id) {
                    claim.losers.push_back(other);
                }
            }
        }
        claim.won.push_back(attempt.winner);
    }
    return claim;
}

void BatchTracker::finish(BatchId id, bool representative, Seconds now) {
    Batch* batch = find(id);
    if (batch == nullptr) {
        return;
    }
    CLSCHED_ASSERT(batch->has_started());
    if (representative && batch->stage != Batch::Stage::orphaned) {
        if (batch->partition) {
            batch->partition->record(batch->device,
                                     sample_of(*batch, devices_[batch->device], now));
        }
        costs_.record(*batch, now);
        devices_.restore_budget(batch->device, now);
    }
    for (Batch::Attempt& attempt : batch->attempts) {
        if (attempt.winner) {
            attempt.chunk = nullptr;
        }
    }
    close(*batch, now);
}

void BatchTracker::withdraw(Batch& batch, std::size_t position) {
    Batch::Attempt& attempt = batch.attempts[position];
    const std::shared_ptr<Chunk> chunk = std::exchange(attempt.chunk, nullptr);
    if (!chunk) {
        return;
    }
    Job& job = *chunk->job;
    job.unstarted -= batch.epoch != 0 && !batch.has_started() ? 1U : 0U;
    chunk->attempts.erase(std::ranges::find(chunk->attempts, batch.id, &AttemptId::batch));
    if (std::exchange(attempt.winner, false)) {
        // The token is not handed on: its rival was told to stop reading the inputs when it lost.
        --job.held;
    } else if (chunk->claimed || !chunk->attempts.empty()) {
        return;
    }
    --job.chunks_out;
    if (job.is_open()) {
        job.waiting.push_back(chunk->span);
        jobs_.requeue(chunk->job);
        changes_.hope = true;
    }
    jobs_.finish_if_done(job);
}

void BatchTracker::close(Batch& batch, Seconds now) {
    if (batch.epoch != 0) {
        changes_.placing = true;
        if (batch.hold != Hold::secured) {
            data_.commands().abandon(batch.id);
            data_.invalidate();
        }
    }
    for (std::size_t position = 0; position < batch.attempts.size(); ++position) {
        withdraw(batch, position);
    }
    devices_.vacate(batch, now);
    batches_.erase(BatchId{batch.id});
}

void BatchTracker::check_invariants() const {
    nofail::unordered_map<const Job*, std::size_t> unstarted;
    for (const auto& [id, batch] : batches_) {
        const Device& device = devices_[batch.device];
        support::ensure(device.placed.contains(id) == batch.is_placed() &&
                            (std::ranges::count(device.batches, &batch) == 1) ==
                                (!batch.is_placed() && batch.stage != Batch::Stage::orphaned),
                        "a batch is on its device as its stage says");
        for (const Batch::Attempt& attempt : batch.attempts) {
            if (!attempt.chunk) {
                continue;
            }
            const Chunk& chunk = *attempt.chunk;
            unstarted[chunk.job.get()] += batch.has_started() ? 0U : 1U;
            support::ensure(std::ranges::count(chunk.attempts, id, &AttemptId::batch) == 1,
                            "a chunk knows its attempts");
            support::ensure(!attempt.winner || (chunk.claimed && chunk.job->held > 0),
                            "a winner holds its chunk's token, and so keeps its job from ending");
            support::ensure(std::ranges::none_of(chunk.job->waiting,
                                                 [&](const Span& span) {
                                                     return span.begin < chunk.span.end &&
                                                            chunk.span.begin < span.end &&
                                                            (attempt.winner || !chunk.claimed);
                                                 }),
                            "no unit both waits and may still be won");
        }
    }
    for (const auto& [job, count] : unstarted) {
        support::ensure(job->unstarted == count, "a job counts its unstarted attempts");
    }
}

} // namespace clsched::plan
