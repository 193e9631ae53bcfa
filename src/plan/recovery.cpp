// What becomes of work that a device does not finish.

#include "plan/planner.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

/// One fault may be the device's. The same chunk faulting on a second device is the kernel's.
constexpr unsigned faults_that_convict = 2;
constexpr Seconds longest_budget_pause = 60;

} // namespace

/// Takes an attempt off its device. Its chunk waits again unless another attempt covers it.
void Planner::withdraw(Batch& batch, std::size_t position) {
    Batch::Attempt& attempt = batch.attempts[position];
    const std::shared_ptr<Chunk> chunk = std::exchange(attempt.chunk, nullptr);
    if (!chunk) {
        return;
    }
    Job& job = *chunk->job;
    chunk->attempts.erase(std::ranges::find(chunk->attempts, batch.id, &AttemptId::batch));
    if (std::exchange(attempt.winner, false)) {
        // The token is not handed on: its rival was told to stop reading the inputs when it lost.
        --job.held;
    } else if (chunk->claimed || !chunk->attempts.empty()) {
        return;
    }
    --job.chunks_out;
    if (!job.outcome) {
        job.waiting.push_back(chunk->span);
        requeue(chunk->job);
        hope_changed_ = true;
    }
    settle(job);
}

void Planner::give_back(BatchId batch, Seconds now) {
    if (const auto found = batches_.find(batch); found != batches_.end()) {
        for (const Batch::Attempt& attempt : found->second.attempts) {
            if (attempt.chunk) {
                attempt.chunk->span.alone = true;
            }
        }
        close(found->second, now);
    }
}

void Planner::reject(AttemptId attempt) {
    const auto found = batches_.find(attempt.batch);
    if (found == batches_.end()) {
        return;
    }
    const std::shared_ptr<Chunk> chunk = found->second.attempts.at(attempt.position).chunk;
    if (chunk && !chunk->job->outcome) {
        exclude(*chunk->job, found->second.device);
        requeue(chunk->job);
    }
}

void Planner::exclude(Job& job, DeviceId device) {
    DeviceSet rest = *job.spec.devices;
    std::erase(rest, device);
    dequeue(job);
    job.spec.devices = intern(std::move(rest));
    job.lane = &lane_for(job.spec);
    hope_changed_ = true;
}

void Planner::shrink(DeviceId device, std::uint64_t in_use, Seconds now) {
    Device& record = devices_[device];
    record.budget = std::max<std::uint64_t>(1, std::min(record.budget, in_use) / 2);
    record.budget_changed_at = now;
    if (std::exchange(record.budget_raised, false)) {
        record.budget_pause = std::min(2 * record.budget_pause, longest_budget_pause);
    }
}

void Planner::charge(Chunk& chunk, bool in_kernel) {
    Job& job = *chunk.job;
    ++chunk.span.failures;
    chunk.span.faults += in_kernel ? 1 : 0;
    job.faults += in_kernel ? 1 : 0;
    // A kernel that faults on every chunk never meets the same one twice.
    const bool nothing_works =
        job.faults >= faults_that_convict && job.done == 0 && job.chunks_out == 1;
    if (chunk.span.faults >= faults_that_convict || nothing_works) {
        conclude(job, Outcome::faulty_kernel);
    } else if (chunk.span.failures > job.spec.retries) {
        conclude(job, Outcome::out_of_retries);
    }
}

/// What the loss of its device means for each of a batch's chunks.
void Planner::assess(const Batch& batch, const Blame& blame) {
    for (std::size_t position = 0; position < batch.attempts.size(); ++position) {
        const Batch::Attempt& attempt = batch.attempts[position];
        if (!attempt.chunk || (!attempt.winner && !attempt.chunk->open())) {
            continue;
        }
        attempt.chunk->span.alone = true;
        if (attempt.winner && batch.hold == Hold::fragile) {
            // This outranks a cancel, after which the memory would be taken to be safe.
            attempt.chunk->job->outcome.reset();
            conclude(*attempt.chunk->job, Outcome::data_lost);
        } else if (blame.attempt && blame.attempt->batch == batch.id &&
                   blame.attempt->position == position) {
            // One broken device after another must not use up a chunk's retries. Each of them
            // is retired, so this cannot go on for long.
            const bool unproven = !batch.profile->devices[batch.device].speed.measured();
            if (blame.in_kernel || !unproven || attempt.chunk->span.failures == 0) {
                charge(*attempt.chunk, blame.in_kernel);
            }
        }
    }
}

void Planner::lose(DeviceId device, Health health, const Blame& blame, const Cause& cause) {
    troubled_ |= residency_.lose(device, cause);
    Device& record = devices_[device];
    // The blamed batch goes last, so that `charge` sees what else of the job is still running.
    nofail::vector<Batch*> batches = std::exchange(record.batches, {});
    std::ranges::partition(batches, [&](const Batch* batch) {
        return !blame.attempt || batch->id != blame.attempt->batch;
    });
    for (Batch* batch : batches) {
        batch->orphan = true;
        if (batch->hold == Hold::secured) {
            continue;
        }
        assess(*batch, blame);
        close(*batch, 0);
    }
    for (auto& [id, kind] : kinds_) {
        kind.builds[device] = Build::pending;
        for (auto& [size, profile] : kind.profiles) {
            profile->total_rate -= profile->devices[device].speed.rate();
            profile->devices[device] = {};
        }
    }
    set_health(device, health);
}

void Planner::set_health(DeviceId device, Health health) {
    devices_[device].health = health;
    hope_changed_ = true;
    may_place_more_ = true;
    update_capacity(device);
}

bool Planner::hopeless(SequenceId kind, const DeviceSet& devices) const {
    const auto found = kinds_.find(kind);
    return found == kinds_.end() ? hopeless(KernelSequence{}, devices)
                                 : hopeless(found->second, devices);
}

bool Planner::hopeless(const KernelSequence& kind, const DeviceSet& devices) const {
    return std::ranges::all_of(devices, [&](DeviceId id) {
        return devices_[id].health == Health::down ||
               (!kind.builds.empty() && kind.builds[id] == Build::failed);
    });
}

void Planner::end_hopeless_jobs() {
    for (auto next = placing_.begin(); next != placing_.end();) {
        const std::shared_ptr<Job> job = (next++)->second;
        if (hopeless(*job->lane->sequence, *job->spec.devices)) {
            conclude(*job, Outcome::no_device);
        }
    }
    // A copy, because a lane leaves the list with its last job.
    for (const Lane* lane : nofail::vector<Lane*>(queue_.lanes())) {
        if (hopeless(*lane->sequence, *lane->devices)) {
            while (!lane->levels.empty()) {
                conclude(*std::shared_ptr(lane->head()), Outcome::no_device);
            }
        }
    }
}

} // namespace clsched::plan
