// The life of jobs and batches when all goes well.

#include "plan/planner.hpp"

#include "plan/cost/sizing.hpp"

#include <algorithm>
#include <cmath>

namespace clsched::plan {
namespace {

/// Sizes within a factor of eight share a profile; whole tasks and split jobs do not, nor
/// jobs with buffers and without.
int size_class(const JobSpec& spec) {
    const Shape& shape = spec.shape;
    const double items = static_cast<double>(shape.units) * shape.items_per_unit;
    return (std::ilogb(std::max(items, 1.0)) / 3 * 4) + (shape.units > 1 ? 1 : 0) +
           (spec.data != nullptr ? 2 : 0);
}

} // namespace

Planner::Planner(std::span<const DeviceSpec> devices) : residency_(devices.size()) {
    for (const DeviceSpec& spec : devices) {
        with_capacity_.insert(DeviceId{devices_.size()});
        Device& device = devices_.emplace_back();
        device.spec = spec;
        device.budget = spec.fast_memory();
    }
}

const DeviceSet* Planner::intern(DeviceSet devices) {
    return &*sets_.insert(std::move(devices)).first;
}

KernelSequence& Planner::kind_of(SequenceId id) {
    KernelSequence& kind = kinds_[id];
    while (kind.builds.size() < devices_.size()) {
        const bool is_host = devices_[DeviceId{kind.builds.size()}].spec.is_host;
        kind.builds.push_back(is_host ? Build::ready : Build::pending);
    }
    return kind;
}

Lane& Planner::lane_for(const JobSpec& spec) {
    KernelSequence& kind = kind_of(spec.kind);
    const int size = size_class(spec);
    Lane& lane = kind.lanes[{size, spec.devices}];
    if (lane.sequence == nullptr) {
        std::shared_ptr<Profile>& profile = kind.profiles[size];
        if (!profile) {
            profile = nofail::make_shared<Profile>();
            profile->devices.resize(devices_.size());
        }
        lane.sequence = &kind;
        lane.profile = profile;
        lane.devices = spec.devices;
    }
    return lane;
}

void Planner::set_build(SequenceId kind, DeviceId device, Build build) {
    kind_of(kind).builds[device] = build;
    hope_changed_ |= build == Build::failed;
    loads_changed_ = true;
    may_place_more_ = true;
}

void Planner::forget(SequenceId kind) {
    kinds_.erase(kind);
}

void Planner::enqueue(JobId job, const JobSpec& spec) {
    const auto record = nofail::make_shared<Job>();
    record->id = job;
    record->spec = spec;
    record->lane = &lane_for(spec);
    jobs_.emplace(job, record);
    if (spec.data != nullptr && spec.shape.units > 0) {
        record->placed = would_place(spec);
        if (spec.shape.bound_to_data && !record->placed) {
            start_trial_run(spec, *record->lane);
        }
        screen(*record);
    }
    if (spec.shape.units == 0) {
        settle(*record);
    } else if (hopeless(*record->lane->sequence, *record->spec.devices)) {
        conclude(*record, Outcome::no_device);
    } else {
        record->waiting.push_back({0, spec.shape.units});
        requeue(record);
        if (spec.data != nullptr && !record->placed && !paused_ && !troubled_) {
            verify(*record);
        }
    }
}

/// Files the job, or takes it out, to match what it has waiting.
void Planner::requeue(const std::shared_ptr<Job>& job) {
    if (!job->placed) {
        queue_.update(job);
    } else if (!job->placing_key && !job->waiting.empty() && !job->outcome) {
        job->ticket = job->ticket == 0 ? ++placing_count_ : job->ticket;
        job->placing_key = {!job->issued, job->issued ? 0 : -std::int64_t{job->spec.priority},
                            job->ticket};
        placing_.emplace(*job->placing_key, job);
        may_place_more_ = true;
    }
}

void Planner::dequeue(Job& job) {
    queue_.remove(job);
    if (job.placing_key) {
        placing_.erase(*std::exchange(job.placing_key, std::nullopt));
        may_place_more_ = true;
    }
}

void Planner::raise_priority(JobId job, int priority) {
    if (const auto found = jobs_.find(job); found != jobs_.end()) {
        dequeue(*found->second);
        found->second->spec.priority = priority;
        requeue(found->second);
    }
}

void Planner::stop(JobId job) {
    if (const auto found = jobs_.find(job); found != jobs_.end()) {
        conclude(*std::shared_ptr(found->second), Outcome::stopped);
    }
}

void Planner::conclude(Job& job, Outcome outcome) {
    if (!job.outcome) {
        job.outcome = outcome;
        dequeue(job);
        troubled_ |= job.unstarted > 0 || (job.issued && !job.waiting.empty());
        failing_ += job.issued && !std::exchange(job.failing, true) ? 1U : 0U;
    }
    settle(job);
}

/// Ends the job if nothing more can happen to it. The caller keeps `job` alive.
void Planner::settle(Job& job) {
    if (job.done == job.spec.shape.units) {
        job.outcome = Outcome::done;
    }
    if (job.outcome && job.held == 0 && !std::exchange(job.ended, true)) {
        jobs_.erase(job.id);
        failing_ -= job.failing ? 1 : 0;
        decisions_.endings.push_back({job.id, *job.outcome, job.cause});
    }
}

Claim Planner::claim(BatchId batch, Hold hold) {
    const auto found = batches_.find(batch);
    if (found == batches_.end()) {
        return {};
    }
    Claim claim;
    found->second.hold = hold;
    // Here, since a device claims its batches in order and may deliver them in any.
    if (hold == Hold::secured && found->second.epoch != 0) {
        residency_.succeed(batch);
    }
    for (Batch::Attempt& attempt : found->second.attempts) {
        if (attempt.chunk && attempt.chunk->open()) {
            attempt.winner = true;
            attempt.chunk->claimed = true;
            ++attempt.chunk->job->held;
            for (const AttemptId& other : attempt.chunk->attempts) {
                if (other.batch != batch) {
                    claim.losers.push_back(other);
                }
            }
        }
        claim.won.push_back(attempt.winner);
    }
    return claim;
}

void Planner::finish(BatchId batch, bool representative, Seconds now) {
    const auto found = batches_.find(batch);
    if (found == batches_.end()) {
        return;
    }
    Batch& record = found->second;
    if (representative && !record.orphan) {
        record_speed(record, now);
    }
    for (Batch::Attempt& attempt : record.attempts) {
        if (attempt.winner) {
            attempt.chunk = nullptr;
        }
    }
    close(record, now);
}

void Planner::record_speed(const Batch& batch, Seconds now) {
    Device& device = devices_[batch.device];
    const Seconds service = now - std::max(device.since, batch.assigned_at);
    const Seconds elapsed = now - batch.assigned_at;
    const Sample sample{batch.items, service,
                        std::max({service, elapsed - batch.behind_others, elapsed / 16})};
    if (batch.partition) {
        batch.partition->record(batch.device, batch.items, service);
    }
    if (!batch.uniform) {
        return;
    }
    Profile& profile = *batch.profile;
    Profile::Entry& entry = profile.devices[batch.device];
    profile.total_rate -= entry.speed.rate();
    // What it did before so long a pause should not outvote what it does now.
    constexpr double stale_after = 50;
    if (profile.busy - entry.measured_at > stale_after * sample.turnaround) {
        // Much of so short a time goes in waking the device and filling caches.
        constexpr Seconds brief = 2e-3;
        entry.speed.forget_history(sample.turnaround < brief);
    }
    entry.speed.record(sample);
    profile.total_rate = std::max(profile.total_rate, 0.0) + entry.speed.rate();
    profile.busy += std::min(sample.service, now - std::exchange(profile.last_end, now));
    entry.measured_at = profile.busy;
    ++entry.measurements;
    entry.largest_batch = std::max(entry.largest_batch, batch.attempts.size());

    if (const std::shared_ptr<Chunk>& chunk = batch.attempts.front().chunk) {
        Job& job = *chunk->job;
        entry.fingerprint = job.spec.shape.fingerprint;
        if (chunk->span.units() < job.spec.shape.units) {
            job.paces.resize(devices_.size());
            note_sample(job.paces[batch.device], sample);
        }
    }
    if (device.budget < device.spec.fast_memory() &&
        now - device.budget_changed_at > device.budget_pause) {
        device.budget += std::min(device.budget, device.spec.fast_memory() - device.budget);
        device.budget_changed_at = now;
        device.budget_raised = true;
    }
}

/// Withdraws the attempts that are left, and forgets the batch.
void Planner::close(Batch& batch, Seconds now) {
    if (batch.epoch != 0) {
        unhold(batch);
        may_place_more_ = true;
        troubled_ |= batch.hold != Hold::secured;
        residency_.abandon(batch.id);
        for (const Batch::Attempt& attempt : batch.attempts) {
            if (!batch.started && attempt.chunk) {
                --attempt.chunk->job->unstarted;
            }
        }
    }
    for (std::size_t position = 0; position < batch.attempts.size(); ++position) {
        withdraw(batch, position);
    }
    if (!batch.orphan) {
        Device& device = devices_[batch.device];
        std::erase(device.batches, &batch);
        device.since = batch.started ? now : device.since;
        update_capacity(batch.device);
    }
    batches_.erase(BatchId{batch.id});
}

void Planner::commit(const Piece& piece) {
    const std::shared_ptr<Job> job = jobs_.at(piece.job);
    job->shortages = 0;
    job->done += piece.end - piece.begin;
    --job->held;
    --job->chunks_out;
    settle(*job);
}

Prospects Planner::prospects_of(DeviceId device) const {
    Prospects prospects;
    const auto may_run = [&](const Lane& lane) {
        return std::ranges::binary_search(*lane.devices, device) &&
               lane.sequence->builds[device] != Build::failed;
    };
    const auto consider = [&](const Lane& lane) {
        if (may_run(lane)) {
            (lane.sequence->builds[device] == Build::ready ? prospects.could_take
                                                           : prospects.waiting_for_build) = true;
        }
    };
    for (const Lane* lane : queue_.lanes()) {
        consider(*lane);
    }
    if (!placing_.empty()) {
        consider(*placing_.begin()->second->lane);
    }
    const Device& own = devices_[device];
    prospects.could_take |= !own.ready.empty();
    prospects.waiting_for_data =
        own.ready.empty() &&
        (!own.placed.empty() ||
         std::ranges::any_of(own.batches, [](const Batch* batch) { return !batch->started; }));
    for (const Device& other : devices_) {
        const Chunk* chunk =
            other.idle() ? nullptr : other.batches.back()->attempts.front().chunk.get();
        if (chunk != nullptr && !chunk->job->ended && may_run(*chunk->job->lane)) {
            prospects.job_running = true;
            prospects.waiting_for_build |=
                chunk->job->lane->sequence->builds[device] == Build::pending;
        }
    }
    return prospects;
}

void Planner::update_capacity(DeviceId device) {
    loads_changed_ = true;
    if (has_capacity(devices_[device])) {
        with_capacity_.insert(device);
    } else {
        with_capacity_.erase(device);
    }
}

} // namespace clsched::plan
