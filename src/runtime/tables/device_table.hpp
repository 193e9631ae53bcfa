#pragma once

#include "device/worker.hpp"
#include "plan/device_pool.hpp"
#include "runtime/configuration.hpp"

#include <functional>

namespace clsched::runtime {

/// A device, through all of its generations. Each has a worker and a context of its own.
struct DeviceState {
    enum class Stage : std::uint8_t {
        in_service,
        /// It has no worker.
        retired,
        /// A new worker is opening it.
        on_trial,
    };

    Stage stage = Stage::in_service;
    std::shared_ptr<device::Worker> worker;
    /// Tells a worker's news from that of one that was given up.
    std::uint64_t generation = 0;
    /// The batches and commands that it has been sent, and that have not ended.
    std::size_t load = 0;
    plan::Seconds busy_since = 0;
    /// `retired` is what the application was last told.
    DeviceTotals totals;

    /// Why it is not in service.
    std::string reason;
    /// The last of its workers to have stopped answering.
    std::weak_ptr<device::Worker> hung;
    std::size_t batches_since_failure = 0;
    plan::Seconds pause = 0;
    plan::Seconds trial_at = plan::never;
    /// When to see whether it is still connected, if it has work by then.
    plan::Seconds connection_check_at = plan::never;

    /// Another generation would only add a thread to the one that the driver holds.
    [[nodiscard]] bool is_stuck() const;
};

/// Starts and stops each device's workers, and keeps its running totals.
class DeviceTable {
public:
    /// Makes and starts a worker. Throws if the host has no memory or thread for it.
    using Starter = std::function<std::shared_ptr<device::Worker>(
        plan::DeviceId device, std::uint64_t generation, bool trial)>;
    using Workers = nofail::vector<std::shared_ptr<device::Worker>>;

    DeviceTable(const Configuration& configuration, plan::DevicePool& pool, Starter starter);

    [[nodiscard]] DeviceState& operator[](plan::DeviceId device) { return states_[device]; }
    [[nodiscard]] const DeviceState& operator[](plan::DeviceId device) const {
        return states_[device];
    }
    [[nodiscard]] const plan::DeviceSet& ids() const { return ids_; }

    /// Throws as the starter does.
    void open(plan::DeviceId device, bool trial);
    /// False if the starter threw, which counts as a failed trial.
    bool reopen(plan::DeviceId device, bool trial);
    void give_up(plan::DeviceId device, plan::Seconds now);
    void schedule_trial(plan::DeviceId device, plan::Seconds now);
    /// A new job that has no device left gets their next trials now, rather than fail unheard.
    void hurry_trials(const plan::DeviceSet& devices);
    /// Hands over the workers in use, and those that were given up, for the scheduler's end.
    std::pair<Workers, Workers> close();

    /// The devices may release what they keep for a task or a program.
    void forget(auto id) const {
        for (const DeviceState& state : states_) {
            if (state.worker) {
                state.worker->forget(id);
            }
        }
    }

    /// Adds a batch or a command to the device's load, and returns the worker to send it to.
    const std::shared_ptr<device::Worker>& occupy(plan::DeviceId device, plan::Seconds now);
    void vacate(plan::DeviceId device, std::size_t load);
    /// The host's threads share theirs.
    [[nodiscard]] DeviceTotals& totals_of(plan::DeviceId device);
    [[nodiscard]] Totals totals() const;

private:
    const Configuration& configuration_;
    plan::DevicePool& pool_;
    Starter starter_;
    plan::DeviceSet ids_;
    plan::PerDevice<DeviceState> states_;
    DeviceTotals host_totals_;
    /// Workers that were given up, and may still be cleaning up.
    Workers former_;
};

} // namespace clsched::runtime
