// Devices that fail, hang, and come back.

#include "device/driver/quirks.hpp"
#include "device/driver/selection.hpp"
#include "runtime/engine.hpp"
#include "runtime/link.hpp"
#include "runtime/settings.hpp"
#include "support/clock.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

constexpr plan::Seconds first_pause = 0.1;
constexpr plan::Seconds longest_pause = 60;
/// After this many batches, a device's next failure counts as its first.
constexpr std::size_t batches_that_redeem = 16;
/// How long a lost device's commands may take to end, before its memory is written off.
constexpr plan::Seconds patience_with_wrecks = 60;
/// A compiler may be silent for far longer than any kernel.
constexpr plan::Seconds least_build_timeout = 10;
constexpr plan::Seconds roll_call_interval = 0.1;

} // namespace

void Engine::open(plan::DeviceId device, bool trial) {
    Seat& seat = seats_[device];
    const device::DeviceProperties& properties = properties_[plan::index(device)];
    device::Settings settings = settings_for(properties, options_);
    settings.trial = trial;
    settings.copiers = copiers_;
    settings.recorder = home_->recorder;
    settings.position = plan::index(device);
    seat.trial_at = plan::never;
    seat.roll_call_at = device::quirks::hangs_when_disconnected(properties) ? 0 : plan::never;
    auto worker = std::make_shared<device::Worker>(
        properties, std::move(settings),
        std::make_shared<Link>(shared_from_this(), device, seat.life));
    worker->start();
    seat.worker = std::move(worker);
}

/// False if the host has no memory or thread for it. That counts as a failed trial.
bool Engine::reopen(plan::DeviceId device, bool trial) {
    try {
        open(device, trial);
        return true;
    } catch (const std::exception&) {
        planner_.devices().set_health(device, plan::Health::down);
        schedule_trial(seats_[device], support::now());
        return false;
    }
}

void Engine::schedule_trial(Seat& seat, plan::Seconds now) {
    const bool redeemed = std::exchange(seat.delivered, 0) >= batches_that_redeem;
    seat.pause = redeemed ? first_pause : std::clamp(2 * seat.pause, first_pause, longest_pause);
    seat.trial_at = now + seat.pause;
}

void Engine::on_opened(plan::DeviceId device) {
    Seat& seat = seats_[device];
    if (seat.life == 0) {
        return;
    }
    if (std::exchange(seat.announced, false)) {
        tell(DeviceEvent::Kind::rejoined, device);
    }
    if (home_->recorder) {
        home_->recorder->mark(plan::index(device), trace::rejoined_mark);
    }
    seat.reason.clear();
    seat.delivered = 0;
    planner_.devices().set_health(device, plan::Health::up);
    for (auto& [key, kind] : catalog_.kinds()) {
        kind.requested_for = nullptr;
        if (kind.jobs > 0 &&
            kind.kernels->front().first->source->form != work::Source::Form::host) {
            request_builds(kind, device);
        } else {
            update(kind, device);
        }
    }
}

void Engine::retire(plan::DeviceId device, const device::Fault& failure) {
    Seat& seat = seats_[device];
    const plan::Seconds now = support::now();
    const bool sound = failure.out_of_memory.has_value();
    seat.reason = nofail::text(failure.reason);
    seat.totals.failures += sound ? 0 : 1;
    if (home_->recorder) {
        home_->recorder->mark(plan::index(device), trace::lost_mark, failure.reason);
    }
    if (failure.too_large && failure.attempt && flying_.contains(failure.attempt->batch)) {
        note_refusal(*failure.attempt, *failure.too_large);
    }
    if (failure.command) {
        planner_.recovery().refuse(*failure.command, now);
    }
    take_back_batches(device, sound);
    take_back_errands(device);
    planner_.recovery().lose(
        device, sound ? plan::Health::recovering : plan::Health::down,
        sound ? plan::Blame{} : plan::Blame{failure.attempt, failure.in_kernel},
        plan::make_loss(nofail::text([&] {
            return fmt::format("its only copy was on {}, where {}",
                               device::describe(properties_[plan::index(device)].info),
                               failure.reason);
        })));

    doom_jobs_with_state(device);
    ++seat.life;
    seat.worker->stop(now + patience_with_wrecks);
    std::erase_if(former_workers_, [](const auto& worker) { return worker->finished(); });
    former_workers_.push_back(std::move(seat.worker));
    catalog_.forget(device);
    for (auto& [key, kind] : catalog_.kinds()) {
        update(kind, device);
    }

    if (failure.out_of_memory) {
        planner_.devices().shrink_budget(device, *failure.out_of_memory, now);
        reopen(device, false);
    } else {
        schedule_trial(seat, now);
        if (!std::exchange(seat.announced, true)) {
            tell(DeviceEvent::Kind::retired, device);
        }
    }
    resume_unbound();
}

/// A fresh context would run them with their programs' variables as they were at first.
void Engine::doom_jobs_with_state(plan::DeviceId device) {
    nofail::vector<plan::JobId> jobs;
    for (const auto& [id, entry] : entries_) {
        if (entry.has_state && entry.devices->front() == device) {
            jobs.push_back(id);
        }
    }
    for (const plan::JobId id : jobs) {
        Entry& entry = entries_.at(id);
        doom(entry, error_for(entry, errc::data_lost, [&] {
                 return "its program's variables were lost with their device: " +
                        seats_[device].reason;
             }));
    }
}

/// Shuts the device's attempts out of their jobs' memory, and tells those jobs why.
void Engine::take_back_batches(plan::DeviceId device, bool blameless) {
    nofail::vector<plan::BatchId> lost;
    nofail::set<plan::JobId> jobs;
    for (auto& [id, flying] : flying_) {
        if (flying.device != device || std::exchange(flying.orphan, true) ||
            flying.hold == plan::Hold::secured) {
            continue;
        }
        lost.push_back(id);
        for (device::Attempt& attempt : flying.batch->attempts) {
            attempt.gate.close();
            jobs.insert(attempt.piece.job);
            if (home_->recorder && !attempt.active->gate.closed()) {
                home_->recorder->mark(plan::index(device), trace::retry_mark, nofail::text([&] {
                                          return fmt::format(
                                              "indices {} to {} of {}", attempt.indices.begin,
                                              attempt.indices.end,
                                              attempt.task().steps.front().signature->title());
                                      }));
            }
        }
    }
    vacate(device, seats_[device].batches);
    for (const plan::BatchId id : lost) {
        drop(id);
    }
    DeviceReport part;
    part.failures = blameless ? 0 : 1;
    part.note = nofail::text(seats_[device].reason);
    for (const plan::JobId job : jobs) {
        if (const auto entry = entries_.find(job); entry != entries_.end()) {
            entry->second.last_failure = nofail::text([&] {
                return fmt::format("on {}, {}",
                                   device::describe(properties_[plan::index(device)].info),
                                   part.note);
            });
            entry->second.state->tally(device, part);
        }
    }
}

/// A new job that has no device left gets their next trials now, rather than fail unheard.
void Engine::hurry_trials(const plan::DeviceSet& devices) {
    for (const plan::DeviceId device : devices) {
        const Seat& seat = seats_[device];
        if (seat.reason.empty() || (!seat.worker && is_stuck(seat))) {
            continue;
        }
        if (seat.worker || reopen(device, true)) {
            planner_.devices().set_health(device, plan::Health::recovering);
        }
    }
}

/// Another life would only add another thread to the one that the driver holds.
bool Engine::is_stuck(const Seat& seat) {
    const std::shared_ptr<device::Worker> hung = seat.hung.lock();
    return hung && hung->stuck();
}

plan::Seconds Engine::hang_deadline(const Seat& seat) const {
    const plan::Seconds timeout = options_.hang_timeout.count();
    if (timeout == 0 || !seat.worker) {
        return plan::never;
    }
    // A library step's call waits for another's setup, which has a build's time.
    const plan::Seconds working =
        seat.batches > 0 && !seat.worker->is_setting_up()
            ? std::max(seat.busy_since, seat.worker->last_progress()) + timeout
            : plan::never;
    return std::min(working,
                    seat.worker->preparing_since() + std::max(timeout, least_build_timeout));
}

plan::Seconds Engine::next_health_check() const {
    plan::Seconds next = plan::never;
    for (const Seat& seat : seats_) {
        next = std::min({next, seat.trial_at, hang_deadline(seat)});
        if (seat.roll_call_at < next && seat.worker &&
            (seat.batches > 0 || seat.worker->preparing_since() != plan::never)) {
            next = seat.roll_call_at;
        }
    }
    return next;
}

void Engine::check_health(plan::Seconds now, const plan::DeviceSet& disconnected) {
    for (std::size_t i = 0; i < seats_.size(); ++i) {
        const plan::DeviceId device{i};
        Seat& seat = seats_[device];
        seat.roll_call_at = std::max(seat.roll_call_at, now + roll_call_interval);
        if (seat.worker && std::ranges::binary_search(disconnected, device)) {
            seat.hung = seat.worker;
            device::Fault failure;
            failure.reason = nofail::text(device::disconnected);
            retire(device, failure);
        } else if (hang_deadline(seat) <= now) {
            seat.hung = seat.worker;
            retire(device, silence_of(device));
        } else if (seat.trial_at <= now && is_stuck(seat)) {
            seat.pause = std::min(2 * seat.pause, longest_pause);
            seat.trial_at = now + seat.pause;
        } else if (seat.trial_at <= now) {
            reopen(device, true);
        }
    }
}

/// Blames the oldest batch, as the others were only waiting behind it.
device::Fault Engine::silence_of(plan::DeviceId device) const {
    device::Fault failure;
    failure.reason = nofail::text([&] {
        return fmt::format("it hung: it was silent for longer than the hang_timeout of {} s",
                           options_.hang_timeout.count());
    });
    failure.in_kernel = true;
    std::uint64_t oldest = UINT64_MAX;
    for (const auto& [id, flying] : flying_) {
        if (flying.device == device && flying.hold != plan::Hold::secured &&
            flying.number < oldest) {
            oldest = flying.number;
            failure.attempt = {id, 0};
        }
    }
    return failure;
}

void Engine::tell(DeviceEvent::Kind kind, plan::DeviceId device) {
    if (options_.on_device_event) {
        host_->post(Host::Role::device_event, [self = shared_from_this(), kind, device,
                                               reason = nofail::text(seats_[device].reason)] {
            self->options_.on_device_event(support::api_call([&] {
                return DeviceEvent{kind, self->properties_[plan::index(device)].info, reason};
            }));
        });
    }
}

} // namespace clsched::runtime
