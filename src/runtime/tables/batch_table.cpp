#include "runtime/tables/batch_table.hpp"

#include "support/clock.hpp"
#include "support/prefetch.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

namespace clsched::runtime {

void BatchTable::send(plan::Assignment& assignment, plan::Seconds now) {
    const auto batch = nofail::make_shared<device::Batch>(assignment.pieces.size());
    batch->id = assignment.batch;
    batch->assigned_at = now;
    batch->expected = assignment.expected;
    batch->budget = assignment.budget;
    batch->allocations = std::move(assignment.allocations);
    batch->epoch = assignment.epoch;
    batch->is_lone = assignment.is_lone;
    for (const plan::Traffic& traffic : assignment.traffic) {
        DeviceReport part;
        part.bytes_up = traffic.up;
        part.bytes_down = traffic.down;
        tally(*jobs_.at(assignment.pieces.front().job), traffic.device, part, 0);
    }
    for (std::size_t i = 0; i < assignment.pieces.size(); ++i) {
        device::Attempt& attempt = batch->attempts[i];
        attempt.piece = assignment.pieces[i];
        JobRecord& job = *jobs_.at(attempt.piece.job);
        attempt.active = job.active;
        attempt.chain = job.foreign.chain;
        attempt.indices = attempt.task().indices_of(attempt.piece);
        batch->has_fallback |= job.phase.devices->size() > 1;
        job.mark_running();
    }
    Sent& sent = sent_[batch->id] = {assignment.device, batch, ++count_};
    if (configuration_.is_host(sent.device)) {
        effects_.host_batches.push_back(batch);
        return;
    }
    sent.generation = devices_[sent.device].generation;
    const std::shared_ptr<device::Worker>& worker = devices_.occupy(sent.device, now);
    worker->run(batch);
    effects_.wake(worker);
}

void BatchTable::claim(device::Batch& batch, plan::Hold hold) {
    plan::Claim claim;
    if (const auto sent = sent_.find(batch.id); sent != sent_.end()) {
        claim = planner_.batches().claim(batch.id, hold);
        sent->second.secured = hold == plan::Hold::secured;
    }
    for (std::size_t i = 0; i < batch.attempts.size(); ++i) {
        const bool won = i < claim.won.size() && claim.won[i];
        // Copy threads may be reading `won`, if this is the batch's second claim.
        if (batch.attempts[i].won != won) {
            batch.attempts[i].won = won;
        }
    }
    for (const plan::AttemptId& loser : claim.losers) {
        sent_.at(loser.batch).batch->attempts[loser.position].gate.close();
    }
}

void BatchTable::accept(const Delivery& delivery) {
    const auto sent = sent_.find(delivery.batch);
    if (sent == sent_.end()) {
        return;
    }
    const plan::DeviceId device = sent->second.device;
    const std::shared_ptr<device::Batch>& batch = sent->second.batch;
    for (const device::Attempt& attempt : batch->attempts) {
        support::prefetch(attempt);
        support::prefetch(attempt.active->gate);
    }
    planner_.batches().finish(batch->id, delivery.representative, support::now());
    if (!configuration_.is_host(device)) {
        ++devices_[device].batches_since_failure;
    }
    for (device::Attempt& attempt : batch->attempts) {
        if (attempt.won && attempt.partials.empty()) {
            commit(device, attempt);
        } else if (attempt.won) {
            effects_.reductions.push_back({jobs_.at(attempt.piece.job), device, {batch, &attempt}});
        }
    }
    drop(delivery.batch);
}

void BatchTable::commit(plan::DeviceId device, const device::Attempt& attempt) {
    const work::BoundTask& task = attempt.task();
    JobRecord& job = *jobs_.at(attempt.piece.job);
    DeviceReport part;
    if (!job.phase.silent) {
        part.items = task.items_in(attempt.indices);
        part.chunks = 1;
        part.bytes_up = attempt.bytes_up;
        part.bytes_down = attempt.bytes_down;
    }
    tally(job, device, part,
          static_cast<double>(attempt.indices.size()) / static_cast<double>(task.indices.size()) /
              static_cast<double>(job.phase_count));
    planner_.jobs().commit(attempt.piece);
}

void BatchTable::tally(JobRecord& job, plan::DeviceId device, const DeviceReport& part,
                       double progress) {
    job.tally(device, part, progress);
    DeviceTotals& totals = devices_.totals_of(device);
    totals.items += part.items;
    totals.chunks += part.chunks;
    totals.bytes_up += part.bytes_up;
    totals.bytes_down += part.bytes_down;
}

void BatchTable::give_back(const device::Batch& batch, std::size_t position,
                           const device::Refusal* refusal) {
    if (sent_.contains(batch.id)) {
        if (refusal != nullptr) {
            refuse({batch.id, position}, *refusal);
        }
        poison_touched(batch, 0, refusal);
        planner_.recovery().give_back(batch.id, support::now());
        drop(batch.id);
    }
}

void BatchTable::cut_short(const device::Batch& batch, std::size_t position,
                           const device::Refusal* refusal) {
    if (sent_.contains(batch.id)) {
        if (refusal != nullptr) {
            refuse({batch.id, position}, *refusal);
        }
        poison_touched(batch, position, refusal);
        planner_.recovery().cut_short({batch.id, position});
    }
}

/// The attempts from `first` on will not finish, and some may have begun to write their Buffers.
void BatchTable::poison_touched(const device::Batch& batch, std::size_t first,
                                const device::Refusal* refusal) {
    if (batch.epoch == 0 || batch.touched <= first) {
        return;
    }
    const plan::LossPtr cause = plan::make_loss(nofail::text([&] {
        std::string why = "the device ran out of memory";
        if (refusal != nullptr) {
            why = refusal->thrown ? message_of(refusal->thrown) : refusal->reason;
        }
        return "a task broke off while it was writing the only copy: " + why;
    }));
    for (std::size_t position = first; position < batch.touched; ++position) {
        planner_.recovery().poison({batch.id, position}, cause);
    }
}

void BatchTable::refuse(plan::AttemptId attempt, const device::Refusal& refusal) {
    const auto sent = sent_.find(attempt.batch);
    if (sent == sent_.end()) {
        return;
    }
    const device::Attempt& refused = sent->second.batch->attempts[attempt.position];
    JobRecord* job = jobs_.find(refused.piece.job);
    if (job == nullptr || job->active != refused.active) {
        return;
    }
    if (refusal.thrown) {
        jobs_.fail(*job, refusal.thrown);
    } else {
        job->note_refusal(sent->second.device, refusal);
        planner_.recovery().reject(attempt);
    }
}

void BatchTable::take_back(plan::DeviceId device, bool blameless) {
    nofail::vector<plan::BatchId> lost;
    nofail::set<plan::JobId> jobs;
    for (const auto& [id, sent] : sent_) {
        if (sent.device == device && !sent.secured) {
            lost.push_back(id);
            for (device::Attempt& attempt : sent.batch->attempts) {
                attempt.gate.close();
                jobs.insert(attempt.piece.job);
                mark_retry(device, attempt);
            }
        }
    }
    for (const plan::BatchId id : lost) {
        drop(id);
    }
    DeviceReport part;
    part.failures = blameless ? 0 : 1;
    part.note = nofail::text(devices_[device].reason);
    for (const plan::JobId id : jobs) {
        if (JobRecord* job = jobs_.find(id)) {
            job->last_failure = nofail::text([&] {
                return fmt::format("on {}, {}", configuration_.describe(device), part.note);
            });
            job->tally(device, part);
        }
    }
}

void BatchTable::mark_retry(plan::DeviceId device, const device::Attempt& attempt) const {
    if (scheduler_.recorder && !attempt.active->gate.closed()) {
        const auto what = [&] {
            return fmt::format("indices {} to {} of {}", attempt.indices.begin, attempt.indices.end,
                               attempt.task().steps.front().signature->title());
        };
        scheduler_.recorder->mark(plan::index(device), trace::retry_mark, nofail::text(what));
    }
}

void BatchTable::clear() {
    for (auto& [id, sent] : std::exchange(sent_, {})) {
        effects_.garbage.push_back(std::move(sent.batch));
    }
}

std::optional<plan::BatchId> BatchTable::oldest_on(plan::DeviceId device) const {
    const Sent* oldest = nullptr;
    for (const auto& [id, sent] : sent_) {
        if (sent.device == device && !sent.secured &&
            (oldest == nullptr || sent.number < oldest->number)) {
            oldest = &sent;
        }
    }
    return oldest == nullptr ? std::nullopt : std::optional(oldest->batch->id);
}

void BatchTable::drop(plan::BatchId id) {
    auto node = sent_.extract(id);
    Sent& sent = node.mapped();
    if (configuration_.is_host(sent.device)) {
        devices_.totals_of(sent.device).busy +=
            std::chrono::duration<double>(support::now() - sent.batch->assigned_at);
    } else if (sent.generation == devices_[sent.device].generation) {
        devices_.vacate(sent.device, 1);
    }
    // The batch may hold the last reference to pinned memory, whose release calls a driver.
    effects_.garbage.push_back(std::move(sent.batch));
}

} // namespace clsched::runtime
