// What the engine tells those who watch it: running totals, and why each device has no more work.

#include "runtime/engine.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::runtime {

void Engine::tally(Entry& entry, plan::DeviceId device, const DeviceReport& part, double progress) {
    entry.state->tally(device, part, progress);
    DeviceTotals& totals = is_host(device) ? host_totals_ : seats_[device].totals;
    totals.items += part.items;
    totals.chunks += part.chunks;
    totals.bytes_up += part.bytes_up;
    totals.bytes_down += part.bytes_down;
}

Engine::Seat& Engine::occupy(plan::DeviceId device, plan::Seconds now) {
    Seat& seat = seats_[device];
    if (seat.batches++ == 0) {
        seat.busy_since = now;
    }
    return seat;
}

void Engine::vacate(plan::DeviceId device, std::size_t batches) {
    Seat& seat = seats_[device];
    seat.batches -= batches;
    if (seat.batches == 0 && batches > 0) {
        seat.totals.busy += std::chrono::duration<double>(support::now() - seat.busy_since);
    }
}

Totals Engine::totals() {
    const std::scoped_lock lock(mutex_);
    Totals totals{{}, host_totals_};
    totals.host.name = host_name;
    for (const Seat& seat : seats_) {
        DeviceTotals& own = totals.devices.emplace_back(seat.totals);
        own.name = properties_[totals.devices.size() - 1].info.name;
        own.retired = seat.announced;
        own.busy +=
            std::chrono::duration<double>(seat.batches > 0 ? support::now() - seat.busy_since : 0);
    }
    return totals;
}

trace::State Engine::state_of(plan::DeviceId device, bool any_unbound) {
    using trace::State;
    if (!seats_[device].reason.empty()) {
        return State::retired;
    }
    const plan::Prospects prospects = planner_.prospects_of(device);
    if (prospects.waiting_for_data) {
        return State::dependency;
    }
    if (prospects.could_take) {
        return seats_[device].batches > 0 ? State::full : State::declined;
    }
    if (prospects.waiting_for_build || any_unbound) {
        return State::building;
    }
    if (entries_.size() > planner_.jobs().size()) {
        return State::dependency;
    }
    return prospects.job_running ? State::tail : State::no_work;
}

void Engine::record_states() {
    const bool any_unbound = std::ranges::any_of(
        catalog_.kinds(), [](const auto& entry) { return !entry.second.unbound.empty(); });
    for (std::size_t i = 0; i < seats_.size(); ++i) {
        home_->recorder->set_state(i, state_of(plan::DeviceId{i}, any_unbound));
    }
}

} // namespace clsched::runtime
