#include "runtime/tables/device_table.hpp"

#include "device/driver/quirks.hpp"
#include "runtime/handles/job_state.hpp"
#include "support/assert.hpp"
#include "support/clock.hpp"
#include "support/tuning.hpp"

#include <algorithm>

namespace clsched::runtime {

bool DeviceState::is_stuck() const {
    const std::shared_ptr<device::Worker> last = hung.lock();
    return last && last->stuck();
}

DeviceTable::DeviceTable(const Configuration& configuration, plan::DevicePool& pool,
                         Starter starter)
    : configuration_(configuration), pool_(pool), starter_(std::move(starter)),
      states_(configuration.devices.size()) {
    while (ids_.size() < states_.size()) {
        ids_.push_back(plan::DeviceId{ids_.size()});
    }
}

void DeviceTable::open(plan::DeviceId device, bool trial) {
    DeviceState& state = states_[device];
    CLSCHED_ASSERT(!state.worker);
    state.trial_at = plan::never;
    state.connection_check_at =
        device::quirks::hangs_when_disconnected(configuration_[device]) ? 0 : plan::never;
    state.worker = starter_(device, state.generation, trial);
}

bool DeviceTable::reopen(plan::DeviceId device, bool trial) {
    try {
        open(device, trial);
        states_[device].stage = DeviceState::Stage::on_trial;
        return true;
    } catch (const std::exception&) {
        pool_.set_health(device, plan::Health::down);
        schedule_trial(device, support::now());
        return false;
    }
}

void DeviceTable::give_up(plan::DeviceId device, plan::Seconds now) {
    DeviceState& state = states_[device];
    vacate(device, state.load);
    state.stage = DeviceState::Stage::retired;
    ++state.generation;
    state.worker->stop(now + tuning::patience_with_abandoned_work);
    std::erase_if(former_, [](const auto& worker) { return worker->finished(); });
    former_.push_back(std::move(state.worker));
}

void DeviceTable::schedule_trial(plan::DeviceId device, plan::Seconds now) {
    DeviceState& state = states_[device];
    const bool redeemed =
        std::exchange(state.batches_since_failure, 0) >= tuning::batches_that_redeem;
    state.pause =
        std::clamp(redeemed ? 0 : 2 * state.pause, tuning::first_pause, tuning::longest_pause);
    state.trial_at = now + state.pause;
}

void DeviceTable::hurry_trials(const plan::DeviceSet& devices) {
    for (const plan::DeviceId device : devices) {
        const DeviceState& state = states_[device];
        if (state.stage == DeviceState::Stage::on_trial ||
            (state.stage == DeviceState::Stage::retired && !state.is_stuck() &&
             reopen(device, true))) {
            pool_.set_health(device, plan::Health::recovering);
        }
    }
}

std::pair<DeviceTable::Workers, DeviceTable::Workers> DeviceTable::close() {
    Workers workers;
    for (DeviceState& state : states_) {
        ++state.generation;
        state.stage = DeviceState::Stage::retired;
        if (state.worker) {
            workers.push_back(std::move(state.worker));
        }
    }
    return {std::move(workers), std::exchange(former_, {})};
}

const std::shared_ptr<device::Worker>& DeviceTable::occupy(plan::DeviceId device,
                                                           plan::Seconds now) {
    DeviceState& state = states_[device];
    CLSCHED_ASSERT(state.stage == DeviceState::Stage::in_service);
    if (state.load++ == 0) {
        state.busy_since = now;
    }
    return state.worker;
}

void DeviceTable::vacate(plan::DeviceId device, std::size_t load) {
    DeviceState& state = states_[device];
    CLSCHED_ASSERT(state.load >= load);
    state.load -= load;
    if (state.load == 0 && load > 0) {
        state.totals.busy += std::chrono::duration<double>(support::now() - state.busy_since);
    }
}

DeviceTotals& DeviceTable::totals_of(plan::DeviceId device) {
    return configuration_.is_host(device) ? host_totals_ : states_[device].totals;
}

Totals DeviceTable::totals() const {
    Totals totals{{}, host_totals_};
    totals.host.name = host_name;
    for (const plan::DeviceId device : ids_) {
        const DeviceState& state = states_[device];
        DeviceTotals& own = totals.devices.emplace_back(state.totals);
        own.name = configuration_[device].info.name;
        own.busy +=
            std::chrono::duration<double>(state.load > 0 ? support::now() - state.busy_since : 0);
    }
    return totals;
}

} // namespace clsched::runtime
