// Batches, from the planner's assignment to their commit.

#include "runtime/engine.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace clsched::runtime {

void Engine::on_assignment(plan::Assignment& assignment, plan::Seconds now) {
    const auto batch = nofail::make_shared<device::Batch>(assignment.pieces.size());
    batch->id = assignment.batch;
    batch->assigned_at = now;
    batch->expected = assignment.expected;
    batch->budget = assignment.budget;
    batch->windows = std::move(assignment.allocations);
    batch->epoch = assignment.epoch;
    for (const plan::Traffic& traffic : assignment.traffic) {
        DeviceReport part;
        part.bytes_up = traffic.up;
        part.bytes_down = traffic.down;
        tally(entries_.at(assignment.pieces.front().job), traffic.device, part);
    }
    for (std::size_t i = 0; i < assignment.pieces.size(); ++i) {
        device::Attempt& attempt = batch->attempts[i];
        attempt.piece = assignment.pieces[i];
        const Entry& entry = entries_.at(attempt.piece.job);
        attempt.active = entry.active;
        entry.state->mark_running();
        attempt.indices = attempt.task().indices_of(attempt.piece);
        batch->has_fallback |= entry.devices->size() > 1;
        if (assignment.lone_end != plan::never) {
            entry.state->expect_end(assignment.lone_end);
        }
    }
    flying_.emplace(batch->id, Flying{assignment.device, batch, std::nullopt, ++flying_count_});
    if (is_host(assignment.device)) {
        effects_->runs.emplace_back(nullptr, batch);
        return;
    }
    // Here, under the lock, since batches with buffers must reach a device in this order.
    const std::shared_ptr<device::Worker>& worker = occupy(assignment.device, now).worker;
    if (batch->epoch != 0) {
        worker->run(batch);
    } else {
        effects_->runs.emplace_back(worker, batch);
    }
}

void Engine::claim(device::Batch& batch, plan::Hold hold) {
    const std::scoped_lock lock(mutex_);
    const auto flying = flying_.find(batch.id);
    const plan::Claim claim =
        flying == flying_.end() ? plan::Claim{} : planner_.batches().claim(batch.id, hold);
    for (std::size_t i = 0; i < batch.attempts.size(); ++i) {
        const bool won = i < claim.won.size() && claim.won[i];
        // Copy threads may be reading it, if this is the batch's second claim.
        if (batch.attempts[i].won != won) {
            batch.attempts[i].won = won;
        }
    }
    if (flying != flying_.end()) {
        flying->second.hold = hold;
    }
    for (const plan::AttemptId& loser : claim.losers) {
        flying_.at(loser.batch).batch->attempts[loser.position].gate.close();
    }
}

/// Ending a batch of small jobs takes nearly as long as launching it, so the worker passes that on.
/// Best is a thread that is submitting: it would wait for the lock meanwhile, and has the jobs'
/// records in its cache.
void Engine::delivered(const device::Batch& batch, bool representative) {
    constexpr std::size_t worth_waking_a_thread = 32;
    const Delivery delivery{batch.id, representative};
    if (batch.attempts.size() > 1 && deliveries_.give(delivery)) {
        return;
    }
    if (batch.attempts.size() < worth_waking_a_thread) {
        accept(delivery);
        return;
    }
    copiers_->post([weak = weak_from_this(), delivery] {
        if (const std::shared_ptr<Engine> self = weak.lock()) {
            self->accept(delivery);
        }
    });
}

void Engine::take_deliveries() {
    for (const Delivery& delivery : deliveries_.leave()) {
        accept(delivery);
    }
}

void Engine::accept(const Delivery& delivery) {
    transact([&] {
        const auto flying = flying_.find(delivery.batch);
        if (flying == flying_.end()) {
            return;
        }
        const plan::DeviceId device = flying->second.device;
        const std::shared_ptr<device::Batch>& batch = flying->second.batch;
        planner_.batches().finish(batch->id, delivery.representative, support::now());
        if (!is_host(device)) {
            ++seats_[device].delivered;
        }
        for (device::Attempt& attempt : batch->attempts) {
            if (attempt.won && attempt.partials.empty()) {
                commit(device, attempt);
            } else if (attempt.won) {
                host_->post(Host::Role::reduction,
                            [self = shared_from_this(), device,
                             kept = std::shared_ptr<device::Attempt>(batch, &attempt),
                             job = entries_.at(attempt.piece.job).state] {
                                self->combine(device, *kept, *job);
                            });
            }
        }
        drop(delivery.batch);
    });
}

void Engine::combine(plan::DeviceId device, device::Attempt& attempt, detail::JobState& job) {
    std::exception_ptr error;
    try {
        const std::scoped_lock lock(job.reduction_mutex());
        const work::Partials partials = std::move(attempt.partials);
        auto partial = partials.begin();
        for (const work::Array& array : attempt.task().arrays) {
            if (array.reduction) {
                array.reducer->combine(array.host, (partial++)->data(),
                                       array.bytes() / array.element.size);
            }
        }
    } catch (...) {
        error = std::current_exception();
    }
    transact([&] {
        Entry& entry = entries_.at(job.id());
        if (error) {
            doom(entry, error);
        }
        commit(device, attempt);
    });
}

void Engine::commit(plan::DeviceId device, const device::Attempt& attempt) {
    const work::BoundTask& task = attempt.task();
    DeviceReport part;
    part.items = task.items_in(attempt.indices);
    part.chunks = 1;
    part.bytes_up = attempt.bytes_up;
    part.bytes_down = attempt.bytes_down;
    Entry& entry = entries_.at(attempt.piece.job);
    tally(entry, device, entry.silent ? DeviceReport{} : part,
          static_cast<double>(attempt.indices.size()) / static_cast<double>(task.indices.size()) /
              static_cast<double>(entry.phases));
    planner_.jobs().commit(attempt.piece);
}

void Engine::give_back(const device::Batch& batch, std::size_t position,
                       const device::Refusal* refusal) {
    transact([&] {
        const auto flying = flying_.find(batch.id);
        if (flying == flying_.end()) {
            return;
        }
        if (refusal != nullptr) {
            note_refusal({batch.id, position}, *refusal);
        }
        spoil_touched(batch, 0, refusal);
        planner_.recovery().give_back(batch.id, support::now());
        drop(batch.id);
    });
}

void Engine::cut_short(const device::Batch& batch, std::size_t position,
                       const device::Refusal* refusal) {
    transact([&] {
        if (flying_.contains(batch.id)) {
            if (refusal != nullptr) {
                note_refusal({batch.id, position}, *refusal);
            }
            spoil_touched(batch, position, refusal);
            planner_.recovery().cut_short({batch.id, position});
        }
    });
}

/// The attempts from `first` on will not finish, and some may have begun to write their buffers.
void Engine::spoil_touched(const device::Batch& batch, std::size_t first,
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

void Engine::note_refusal(plan::AttemptId attempt, const device::Refusal& refusal) {
    const Flying& flying = flying_.at(attempt.batch);
    const device::Attempt& refused = flying.batch->attempts[attempt.position];
    const auto entry = entries_.find(refused.piece.job);
    if (entry == entries_.end() || entry->second.active != refused.active) {
        return;
    }
    if (refusal.thrown) {
        doom(entry->second, refusal.thrown);
    } else {
        add_refusal(entry->second, flying.device, refusal);
        planner_.recovery().reject(attempt);
    }
}

void Engine::add_refusal(Entry& entry, plan::DeviceId device, const device::Refusal& refusal) {
    entry.refusals.emplace_back(device,
                                device::Refusal{refusal.code, nofail::text(refusal.reason)});
    DeviceReport part;
    part.note = nofail::text(refusal.reason);
    entry.state->tally(device, part);
}

void Engine::drop(plan::BatchId batch) {
    auto node = flying_.extract(batch);
    Flying& flying = node.mapped();
    if (is_host(flying.device)) {
        host_totals_.busy +=
            std::chrono::duration<double>(support::now() - flying.batch->assigned_at);
    } else if (!flying.orphan) {
        vacate(flying.device, 1);
    }
    // It may hold the last reference to pinned memory, whose release calls a driver.
    effects_->garbage.push_back(std::move(flying.batch));
}

} // namespace clsched::runtime
