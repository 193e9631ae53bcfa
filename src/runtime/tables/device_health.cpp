#include "runtime/tables/device_health.hpp"

#include "device/driver/quirks.hpp"
#include "support/clock.hpp"
#include "support/errors.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {

void DeviceHealth::on_opened(plan::DeviceId device) {
    DeviceState& state = devices_[device];
    if (state.stage == DeviceState::Stage::in_service) {
        return;
    }
    tell_application(device, false);
    if (scheduler_.recorder) {
        scheduler_.recorder->mark(plan::index(device), trace::rejoined_mark);
    }
    state.stage = DeviceState::Stage::in_service;
    state.reason.clear();
    state.batches_since_failure = 0;
    planner_.devices().set_health(device, plan::Health::up);
    builds_.on_rejoined(device);
}

void DeviceHealth::retire(plan::DeviceId device, const device::Fault& fault) {
    DeviceState& state = devices_[device];
    const plan::Seconds now = support::now();
    const bool sound = fault.out_of_memory.has_value();
    state.reason = nofail::text(fault.reason);
    state.totals.failures += sound ? 0 : 1;
    if (scheduler_.recorder) {
        scheduler_.recorder->mark(plan::index(device), trace::lost_mark, fault.reason);
    }
    if (fault.too_large && fault.attempt) {
        batches_.refuse(*fault.attempt, *fault.too_large);
    }
    if (fault.command) {
        planner_.recovery().refuse(*fault.command, now);
    }
    batches_.take_back(device, sound);
    buffers_.take_back(device);
    const plan::LossPtr loss = plan::make_loss(nofail::text([&] {
        return fmt::format("its only copy was on {}, where {}", configuration_->describe(device),
                           fault.reason);
    }));
    planner_.recovery().lose(device, sound ? plan::Health::recovering : plan::Health::down,
                             sound ? plan::Blame{}
                                   : plan::Blame{fault.attempt, fault.in_kernel, fault.or_earlier},
                             loss);
    jobs_.fail_jobs_tied_to(device);
    devices_.give_up(device, now);
    builds_.on_retired(device);

    if (fault.out_of_memory) {
        planner_.devices().shrink_budget(device, *fault.out_of_memory, now);
        devices_.reopen(device, false);
    } else {
        devices_.schedule_trial(device, now);
        tell_application(device, true);
    }
}

void DeviceHealth::check(plan::Seconds now, const plan::DeviceSet& disconnected) {
    for (const plan::DeviceId device : devices_.ids()) {
        DeviceState& state = devices_[device];
        state.connection_check_at =
            std::max(state.connection_check_at, now + tuning::connection_check_interval);
        if (state.worker && std::ranges::binary_search(disconnected, device)) {
            state.hung = state.worker;
            device::Fault fault;
            fault.reason = nofail::text(device::disconnected);
            retire(device, fault);
        } else if (hang_deadline(state) <= now) {
            state.hung = state.worker;
            retire(device, silence_of(device));
        } else if (state.trial_at <= now && state.is_stuck()) {
            devices_.schedule_trial(device, now);
        } else if (state.trial_at <= now) {
            devices_.reopen(device, true);
        }
    }
}

plan::Seconds DeviceHealth::next_check() const {
    plan::Seconds next = plan::never;
    for (const plan::DeviceId device : devices_.ids()) {
        const DeviceState& state = devices_[device];
        next = std::min({next, state.trial_at, hang_deadline(state)});
        if (state.connection_check_at < next && state.worker &&
            (state.load > 0 || state.worker->preparing_since() != plan::never)) {
            next = state.connection_check_at;
        }
    }
    return next;
}

plan::Seconds DeviceHealth::hang_deadline(const DeviceState& state) const {
    const plan::Seconds timeout = configuration_->options.hang_timeout.count();
    if (timeout == 0 || !state.worker) {
        return plan::never;
    }
    // A library step's call waits for another's setup, which has a build's time.
    const plan::Seconds working =
        state.load > 0 && !state.worker->is_setting_up()
            ? std::max(state.busy_since, state.worker->last_progress()) + timeout
            : plan::never;
    return std::min(working, state.worker->preparing_since() +
                                 std::max(timeout, tuning::least_build_timeout));
}

device::Fault DeviceHealth::silence_of(plan::DeviceId device) const {
    device::Fault fault;
    fault.reason = nofail::text([&] {
        return fmt::format("it hung: it was silent for longer than the hang_timeout of {} s",
                           configuration_->options.hang_timeout.count());
    });
    fault.in_kernel = true;
    if (const std::optional<plan::BatchId> oldest = batches_.oldest_on(device)) {
        fault.attempt = {*oldest, 0};
    }
    return fault;
}

/// Events are posted under the lock, which keeps them in order.
void DeviceHealth::tell_application(plan::DeviceId device, bool retired) {
    DeviceState& state = devices_[device];
    if (std::exchange(state.totals.retired, retired) == retired ||
        !configuration_->options.on_device_event) {
        return;
    }
    const auto kind = retired ? DeviceEvent::Kind::retired : DeviceEvent::Kind::rejoined;
    scheduler_.host->post(Host::Role::device_event, [configuration = configuration_, kind, device,
                                                     reason = nofail::text(state.reason)] {
        configuration->options.on_device_event(support::api_call(
            [&] { return DeviceEvent{kind, (*configuration)[device].info, reason}; }));
    });
}

} // namespace clsched::runtime
