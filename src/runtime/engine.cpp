// The engine's start, its end, and the second half of every transaction.

#include "runtime/engine.hpp"

#include "device/driver/discovery.hpp"
#include "device/driver/quirks.hpp"
#include "runtime/exit_watch.hpp"
#include "runtime/settings.hpp"
#include "support/clock.hpp"

#include <algorithm>
#include <ranges>
#include <thread>

namespace clsched::runtime {
namespace {

/// More threads than this only fight over the memory bus.
constexpr unsigned most_copiers = 16;
/// How long the destructor waits for work that nobody wants, such as the loser of a race, if no
/// hang_timeout says otherwise. Leaving it running is safe, but less so while a process exits.
constexpr plan::Seconds patience_at_exit = 10;
constexpr plan::Seconds time_to_release = 2;
/// A limit, or `exit` would hang on a job of any length.
constexpr plan::Seconds patience_with_launches = 3;

/// One core is left for the workers, whose delays the link would feel.
unsigned copier_count() {
    return std::clamp(std::thread::hardware_concurrency(), 3U, most_copiers + 1) - 1;
}

} // namespace

Engine::Engine(Options options)
    : options_(resolve(std::move(options))), properties_(choose_devices(options_, why_no_devices_)),
      limits_(common_limits(properties_, options_)),
      copiers_(nofail::make_shared<support::Threads>("clsched-copy", copier_count())),
      planner_(specs_for(properties_, options_)), catalog_(properties_.size()),
      seats_(properties_.size()) {
    plan::DeviceSet threads;
    while (threads.size() < Host::step_threads()) {
        threads.push_back(plan::DeviceId{properties_.size() + threads.size()});
    }
    host_only_ = {planner_.costs().intern({}), planner_.costs().intern(std::move(threads))};
    home_->host = host_;
    reserve_memory(0);
    timer_.start();
    copiers_->start();
    host_->prepare(Host::Role::handler);
    host_->prepare(Host::Role::step);
    if (options_.on_device_event) {
        host_->prepare(Host::Role::device_event);
    }
    for (const device::DeviceProperties& properties : properties_) {
        home_->devices.push_back(properties.info);
    }
    if (!options_.trace.empty()) {
        home_->recorder = nofail::make_shared<trace::Recorder>(options_.trace, home_->devices);
    }
}

void Engine::start() {
    home_->engine = weak_from_this();
    watch_for_exit(shared_from_this());
    transact([&] {
        for (std::size_t i = 0; i < seats_.size(); ++i) {
            open(plan::DeviceId{i}, false);
        }
    });
}

/// Enough for the devices' transfers, and for all the records that this many jobs may still need.
void Engine::reserve_memory(std::size_t jobs) const {
    nofail::provide((4 * mib) + (properties_.size() * 2 * mib) + (jobs * 2 * kib));
}

void Engine::settle() {
    const plan::Seconds now = support::now();
    plan::Seconds review_at = plan::never;
    // An ending releases other jobs, which may end at once in their turn.
    for (bool again = !closing_; again;) {
        while (const auto notice = task_graph_.take_notice()) {
            on_release(*notice);
        }
        plan::Decisions decisions = planner_.dispatch(now);
        act_on(decisions, now);
        review_at = decisions.review_at;
        again = std::exchange(effects_->plan_again, false) || task_graph_.has_notices();
    }
    if (home_->recorder && !closing_) {
        record_states();
    }
    // An early alarm is harmless, and cheaper than moving it for every batch. Only one that would
    // disturb an idle scheduler is cancelled.
    const plan::Seconds next = closing_ ? plan::never : std::min(review_at, next_health_check());
    constexpr plan::Seconds soon = 20e-3;
    if (next < alarm_at_ ||
        (next == plan::never && alarm_at_ != next && (closing_ || alarm_at_ > now + soon))) {
        alarm_at_ = next;
        effects_->move_alarm = true;
    }
}

void Engine::act_on(plan::Decisions& decisions, plan::Seconds now) {
    for (const plan::Misfit& misfit : decisions.misfits) {
        on_misfit(misfit);
    }
    for (plan::Assignment& assignment : decisions.assignments) {
        on_assignment(assignment, now);
    }
    for (const plan::Command& command : decisions.commands) {
        on_errand(command, now);
    }
    for (const plan::JobId job : decisions.issued) {
        // Other phases, and reductions into buffers, are not in the planner's order.
        if (entries_.at(job).phases == 1) {
            task_graph_.issue(job);
        }
    }
    for (const plan::Ending& ending : decisions.endings) {
        effects_->plan_again |= ending.outcome != plan::Outcome::done;
        on_ending(ending);
    }
    for (const plan::DataId buffer : decisions.freed) {
        effects_->garbage.push_back(std::move(buffers_.extract(buffer).mapped().host));
    }
}

void Engine::carry_out(Effects& effects) {
    for (auto& [worker, command] : effects.commands) {
        worker->run(std::move(command));
    }
    for (auto& [worker, batch] : effects.runs) {
        worker ? worker->run(std::move(batch)) : run_on_host(batch);
    }
    effects.garbage.clear();
    for (std::shared_ptr<detail::JobState>& job : effects.ended) {
        detail::JobState::announce(std::move(job));
    }
    if (effects.move_alarm) {
        timer_.post([weak = weak_from_this()] {
            const std::shared_ptr<Engine> self = weak.lock();
            if (!self) {
                return;
            }
            const std::scoped_lock lock(self->mutex_);
            if (self->alarm_at_ == plan::never) {
                self->timer_.cancel_alarm();
            } else {
                self->timer_.set_alarm(self->alarm_at_, [self] { self->on_alarm(); });
            }
        });
    }
}

void Engine::on_alarm() {
    plan::DeviceSet disconnected;
    for (std::size_t i = 0; i < properties_.size(); ++i) {
        if (device::is_disconnected(properties_[i])) {
            disconnected.push_back(plan::DeviceId{i});
        }
    }
    transact([&] {
        alarm_at_ = plan::never;
        if (!closing_) {
            check_health(support::now(), disconnected);
        }
    });
}

void Engine::wait_all() {
    if (host_->is_calling()) {
        throw Error(errc::would_deadlock, "wait_all was called from code that the scheduler is "
                                          "running, and would wait for itself; "
                                          "wait for single jobs, or attach handlers to them");
    }
    host_->drain();
    host_->failures().deliver_next();
}

std::shared_ptr<const device::Context> Engine::pinning_context() {
    nofail::vector<std::shared_ptr<device::Worker>> workers;
    {
        const std::scoped_lock lock(mutex_);
        for (std::size_t i = 0; i < seats_.size(); ++i) {
            const Seat& seat = seats_[plan::DeviceId{i}];
            if (seat.worker && seat.reason.empty() &&
                device::quirks::gains_from_pinning(properties_[i])) {
                workers.push_back(seat.worker);
            }
        }
    }
    for (const std::shared_ptr<device::Worker>& worker : workers) {
        if (std::shared_ptr<const device::Context> context = worker->context()) {
            return context;
        }
    }
    return nullptr;
}

void Engine::wait_for_compilers() {
    const auto is_preparing = [](const Seat& seat) {
        return seat.worker && seat.worker->preparing_since() != plan::never;
    };
    // PoCL compiles again at a kernel's first launch of each kind, which may be any that is queued.
    const auto may_compile = [&](const auto& entry) {
        return !is_host(entry.second.device) &&
               device::quirks::compiles_at_launch(properties_[plan::index(entry.second.device)]);
    };
    const plan::Seconds start = support::now();
    plan::Seconds deadline = start + patience_with_launches;
    for (std::unique_lock lock(mutex_);
         support::now() < std::min(deadline, start + patience_at_exit); lock.lock()) {
        if (std::ranges::any_of(seats_, is_preparing)) {
            deadline = support::now() + patience_with_launches;
        } else if (std::ranges::none_of(flying_, may_compile)) {
            return;
        }
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

void Engine::shut_down() {
    host_->drain();
    {
        const std::scoped_lock lock(mutex_);
        ending_ = true;
    }
    bring_buffers_home();
    host_->close();
    nofail::vector<std::shared_ptr<device::Worker>> workers;
    nofail::vector<std::shared_ptr<device::Worker>> former;
    transact([&] {
        closing_ = true;
        former = std::exchange(former_workers_, {});
        for (Seat& seat : seats_) {
            ++seat.life;
            if (seat.worker) {
                workers.push_back(std::move(seat.worker));
            }
        }
        commands_.clear();
        for (auto& [id, flying] : std::exchange(flying_, {})) {
            effects_->garbage.push_back(std::move(flying.batch));
        }
    });
    const plan::Seconds now = support::now();
    const plan::Seconds timeout = options_.hang_timeout.count();
    const plan::Seconds deadline =
        now + (timeout > 0 ? std::min(timeout, patience_at_exit) : patience_at_exit);
    constexpr plan::Seconds time_for_former_workers = 0.75;
    for (const auto& worker : workers) {
        worker->stop(deadline);
    }
    for (const auto& worker : former) {
        worker->stop(now + time_for_former_workers);
    }
    for (const auto& worker : workers) {
        // A build gets longer, as it cannot be interrupted and a process must not exit during one.
        const bool preparing = worker->preparing_since() != plan::never;
        worker->join(preparing ? now + patience_at_exit : deadline + time_to_release);
    }
    for (const auto& worker : former) {
        worker->join(now + time_for_former_workers + 0.25);
    }
    timer_.join(plan::never);
    copiers_->join(plan::never);
    if (home_->recorder) {
        home_->recorder->close();
    }
}

} // namespace clsched::runtime
