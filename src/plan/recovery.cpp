#include "plan/recovery.hpp"

#include "plan/cost/sizing.hpp"

#include <algorithm>

namespace clsched::plan {

/// Null if the attempt has been withdrawn.
std::shared_ptr<Chunk> Recovery::chunk_of(AttemptId attempt) {
    const Batch* batch = batches_.find(attempt.batch);
    return batch == nullptr ? nullptr : batch->attempts.at(attempt.position).chunk;
}

void Recovery::reject(AttemptId attempt) {
    if (const std::shared_ptr<Chunk> chunk = chunk_of(attempt); chunk && chunk->job->is_open()) {
        jobs_.exclude(chunk->job, batches_.find(attempt.batch)->device);
    }
}

void Recovery::poison(AttemptId attempt, const LossPtr& loss) {
    const std::shared_ptr<Chunk> chunk = chunk_of(attempt);
    // Only a winner's job is sure to be there still, and only a winner writes.
    if (chunk && chunk->claimed) {
        const DeviceId device = batches_.find(attempt.batch)->device;
        data_.poison(location_of(device, devices_[device]),
                     footprints_of(chunk->job->spec, chunk->span.begin, chunk->span.end), loss);
    }
}

void Recovery::give_back(BatchId id, Seconds now) {
    if (Batch* batch = batches_.find(id)) {
        for (const Batch::Attempt& attempt : batch->attempts) {
            if (attempt.chunk) {
                attempt.chunk->span.alone = true;
            }
        }
        batches_.close(*batch, now);
    }
}

void Recovery::cut_short(AttemptId first_dropped) {
    Batch* batch = batches_.find(first_dropped.batch);
    if (batch == nullptr) {
        return;
    }
    Footprints kept;
    for (std::size_t position = 0; position < batch->attempts.size(); ++position) {
        const std::shared_ptr<Chunk> chunk = batch->attempts[position].chunk;
        if (chunk && position >= first_dropped.position) {
            chunk->span.alone = true;
            batches_.withdraw(*batch, position);
        } else if (chunk && chunk->job->spec.data != nullptr) {
            chunk->job->spec.data->add_footprints(chunk->span.begin, chunk->span.end, kept);
        }
    }
    data_.limit_writes(batch->id, kept);
}

void Recovery::refuse(const Command& command, Seconds now) {
    if (command.kind == Command::Kind::allocate) {
        note_shortage(command, now);
    }
    data_.commands().abandon(command.id);
    data_.invalidate();
}

void Recovery::note_shortage(const Command& command, Seconds now) {
    const CommandGraph::Node* node = data_.commands().find(command.id);
    const AttemptId client{node == nullptr ? BatchId{} : node->client, 0};
    if (const std::shared_ptr<Chunk> chunk = chunk_of(client)) {
        Job& job = *chunk->job;
        if (job.is_open() && ++job.shortages % tuning::refused_allocations_to_move_on == 0) {
            decisions_.misfits.push_back({job.id, command.device, memory_for(job.spec.shape, 1)});
            reject(client);
        }
    }
    devices_.shrink_budget(
        command.device, data_.allocator(command.device).confirmed_bytes() + command.region.size(),
        now);
}

void Recovery::lose(DeviceId device, Health health, const Blame& blame, const LossPtr& loss) {
    data_.lose(device, loss);
    // The blamed batch goes last, so that `charge` sees what else of the job is still running.
    nofail::vector<Batch*> held = devices_[device].batches;
    std::ranges::partition(held, [&](const Batch* batch) {
        return !blame.attempt || batch->id != blame.attempt->batch;
    });
    for (Batch* batch : held) {
        if (batch->hold == Hold::secured) {
            devices_.vacate(*batch, 0);
            batch->stage = Batch::Stage::orphaned;
        } else {
            assess(*batch, blame);
            batches_.close(*batch, 0);
        }
    }
    costs_.forget(device);
    devices_.set_health(device, health);
}

/// What the loss of its device means for each of a batch's chunks.
void Recovery::assess(const Batch& batch, const Blame& blame) {
    for (std::size_t position = 0; position < batch.attempts.size(); ++position) {
        const Batch::Attempt& attempt = batch.attempts[position];
        if (!attempt.chunk || (!attempt.winner && !attempt.chunk->open())) {
            continue;
        }
        attempt.chunk->span.alone = true;
        if (attempt.winner && batch.hold == Hold::fragile) {
            jobs_.conclude(*attempt.chunk->job, Outcome::data_lost);
        } else if (!blame.attempt || blame.attempt->batch != batch.id) {
            continue;
        } else if (blame.or_earlier) {
            // Each suspect runs alone next, and one that faults then has faulted twice.
            attempt.chunk->span.faults += position <= blame.attempt->position ? 1 : 0;
        } else if (blame.attempt->position == position) {
            // A chunk's first failure always counts. Further ones on devices that have never run
            // such work do not, or one broken device after another would use up its retries. Each
            // of those is retired, so this cannot go on for long.
            const bool unproven = !batch.profile->devices[batch.device].speed.measured();
            if (blame.in_kernel || !unproven || attempt.chunk->span.failures == 0) {
                charge(*attempt.chunk, blame.in_kernel);
            }
        }
    }
}

void Recovery::charge(Chunk& chunk, bool in_kernel) {
    Job& job = *chunk.job;
    // While its other attempt is running, the chunk needs no retry.
    chunk.span.failures += chunk.attempts.size() == 1 ? 1U : 0U;
    chunk.span.faults += in_kernel ? 1 : 0;
    job.faults += in_kernel ? 1 : 0;
    // A kernel that faults on every chunk never meets the same one twice.
    const bool nothing_works =
        job.faults >= tuning::faults_that_convict && job.done == 0 && job.chunks_out == 1;
    if (chunk.span.faults >= tuning::faults_that_convict || nothing_works) {
        jobs_.conclude(job, Outcome::faulty_kernel);
    } else if (chunk.span.failures > job.spec.retries) {
        jobs_.conclude(job, Outcome::out_of_retries);
    }
}

void Recovery::replan(Seconds now) {
    renew_plan(now);
    // Each of the two can give the other more to do.
    while (std::exchange(changes_.hope, false) || data_.state() == DataPlanner::State::invalid) {
        jobs_.end_hopeless_jobs();
        renew_plan(now);
    }
    data_.free_dropped();
}

void Recovery::renew_plan(Seconds now) {
    // Closing a dropped batch invalidates the plan once more, and then there is nothing to drop.
    while (data_.state() == DataPlanner::State::invalid) {
        for (const BatchId id : data_.drop_plan()) {
            if (Batch* batch = batches_.find(id)) {
                batches_.close(*batch, now);
            }
        }
    }
    // The jobs that needed a failed one's output must hear of it before they could be placed.
    if (data_.state() == DataPlanner::State::draining && data_.commands().empty() &&
        !jobs_.has_unreported_failure()) {
        data_.restart_plan();
        changes_.placing = true;
        jobs_.check_all_inputs();
    }
}

} // namespace clsched::plan
