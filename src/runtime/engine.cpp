#include "runtime/engine.hpp"

#include "device/driver/discovery.hpp"
#include "device/driver/quirks.hpp"
#include "runtime/host/check_runner.hpp"
#include "runtime/host/host_runner.hpp"
#include "runtime/tables/job_errors.hpp"
#include "runtime/worker_listener.hpp"
#include "support/clock.hpp"

#include <algorithm>
#include <thread>

namespace clsched::runtime {

unsigned copier_count() {
    return std::clamp(std::thread::hardware_concurrency(), 3U, tuning::most_copiers + 1) - 1;
}

Engine::Engine(Options options)
    : configuration(std::make_shared<Configuration>(configure(std::move(options)))),
      scheduler(std::make_shared<SchedulerState>()),
      copiers(std::make_shared<support::Threads>("clsched-copy", copier_count())),
      plans(configuration->limits), analyses(machine_of(*configuration)),
      core_(configuration, *scheduler, std::bind_front(start_worker, std::ref(*this))) {}

/// Ends a transaction. The calls that it leaves to be bound need one more.
Engine::Bindings Engine::finish(std::unique_lock<support::BusyMutex> lock, Caller caller) {
    core_.run_to_fixpoint();
    // A submitter is expected to wait if the last one did.
    const bool feeds = caller >= Caller::submitter && core_.effects.workers.size() == 1 &&
                       (scheduler->has_waited.exchange(false, std::memory_order_relaxed) ||
                        caller == Caller::waiter) &&
                       core_.short_path.admits();
    Effects effects = std::exchange(core_.effects, {});
    lock.unlock();

    for (const std::shared_ptr<device::Worker>& worker : effects.workers) {
        feeds ? worker->feed() : worker->wake();
    }
    for (std::shared_ptr<device::Batch>& batch : effects.host_batches) {
        run_on_host(*this, std::move(batch));
    }
    for (PendingReduction& reduction : effects.reductions) {
        run_reduction(*this, std::move(reduction));
    }
    for (PendingCheck& check : effects.checks) {
        run_check(*this, std::move(check));
    }
    for (PendingEvents& pending : effects.events) {
        events.watch(*this, std::move(pending));
    }
    const bool delegates =
        caller == Caller::planner && effects.ended.size() >= tuning::batch_worth_a_thread;
    auto clear_up = [garbage = std::move(effects.garbage),
                     ended = std::move(effects.ended)]() mutable {
        garbage.clear();
        for (std::shared_ptr<detail::JobState>& job : ended) {
            detail::JobState::announce(std::move(job));
        }
    };
    delegates ? copiers->post(std::move(clear_up)) : clear_up();
    if (effects.moves_alarm) {
        timer.post([weak = weak_from_this()] {
            if (const std::shared_ptr<Engine> self = weak.lock()) {
                self->move_alarm();
            }
        });
    }
    return std::move(effects.bindings);
}

Engine::Bindings Engine::bind(Bindings& bindings) {
    for (PendingBinding& binding : bindings) {
        try {
            binding.bound = plans.bind(binding.job->call(), binding.kernels);
        } catch (const std::exception&) {
            binding.error = current_error_for(*binding.job);
        }
    }
    const auto take = [&](Core& core) {
        for (PendingBinding& binding : bindings) {
            core.jobs.on_bound(binding);
            core.effects.garbage.push_back(std::move(binding.bound));
        }
    };
    return run(take, Caller::library);
}

void Engine::accept_deliveries() {
    if (const nofail::vector<Delivery> left = deliveries.leave(); !left.empty()) {
        transact([&](Core& core) {
            for (const Delivery& delivery : left) {
                core.batches.accept(delivery);
            }
        });
    }
}

void Engine::serve_burst() {
    locked([&](Core& core) {
        if (core.stage == Core::Stage::open) {
            intake.open();
        }
    });
    deliveries.enter();
    for (plan::Seconds busy_at = support::now();
         support::now() < busy_at + tuning::pause_after_a_burst;) {
        if (intake.empty() && !deliveries.has_items()) {
            support::relax();
            continue;
        }
        for (const plan::Seconds until = support::now() + tuning::longest_spin;
             mutex_.has_waiters() && support::now() < until;) {
            support::relax();
        }
        const nofail::vector<Delivery> ended = deliveries.take();
        const auto take = [&](Core& core) {
            for (const Delivery& delivery : ended) {
                core.batches.accept(delivery);
            }
            intake.drain(core.jobs, tuning::submissions_planned_together);
        };
        transact(take, Caller::planner);
        busy_at = support::now();
    }
    transact([&](Core& core) { intake.close(core.jobs); });
    accept_deliveries();
}

void Engine::move_alarm() {
    const std::scoped_lock lock(mutex_);
    if (core_.alarm_at == plan::never) {
        timer.cancel_alarm();
    } else {
        timer.set_alarm(core_.alarm_at, [self = shared_from_this()] { self->on_alarm(); });
    }
}

void Engine::on_alarm() {
    plan::DeviceSet disconnected;
    for (std::size_t i = 0; i < configuration->devices.size(); ++i) {
        if (device::is_disconnected(configuration->devices[i])) {
            disconnected.push_back(plan::DeviceId{i});
        }
    }
    transact([&](Core& core) {
        core.alarm_at = plan::never;
        if (core.stage != Core::Stage::closed) {
            core.health.check(support::now(), disconnected);
        }
    });
}

} // namespace clsched::runtime
