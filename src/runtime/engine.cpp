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
namespace {

/// One core is left for the workers, whose delays the link would feel.
unsigned copier_count() {
    return std::clamp(std::thread::hardware_concurrency(), 3U, tuning::most_copiers + 1) - 1;
}

} // namespace

Engine::Engine(Options options)
    : configuration(std::make_shared<Configuration>(configure(std::move(options)))),
      scheduler(std::make_shared<SchedulerState>()),
      copiers(std::make_shared<support::Threads>("clsched-copy", copier_count())),
      plans(configuration->limits),
      core_(configuration, *scheduler, std::bind_front(start_worker, std::ref(*this))) {}

/// Ends a transaction. The calls that it leaves to be bound need one more.
Engine::Bindings Engine::finish(std::unique_lock<support::BusyMutex> lock) {
    core_.run_to_fixpoint();
    Effects effects = std::exchange(core_.effects, {});
    lock.unlock();

    for (auto& [worker, command] : effects.commands) {
        worker->run(std::move(command));
    }
    for (auto& [worker, batch] : effects.batches) {
        worker ? worker->run(std::move(batch)) : run_on_host(*this, std::move(batch));
    }
    for (PendingReduction& reduction : effects.reductions) {
        run_reduction(*this, std::move(reduction));
    }
    for (PendingCheck& check : effects.checks) {
        run_check(*this, std::move(check));
    }
    effects.garbage.clear();
    for (std::shared_ptr<detail::JobState>& job : effects.ended) {
        detail::JobState::announce(std::move(job));
    }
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
    return run(take);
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
