#pragma once

#include "runtime/tables/device_health.hpp"
#include "runtime/tables/short_path.hpp"

namespace clsched::runtime {

/// Makes the reserve cover the devices' transfers, and all the records that this many jobs may
/// still need. Throws `std::bad_alloc`.
void provide_for(const Configuration& configuration, std::size_t jobs);

/// All that the engine's lock guards, wired together. None of it calls a driver or the
/// application: such calls are left in `effects`.
struct Core {
    enum class Stage : std::uint8_t {
        open,
        /// The destructor has seen the last job end, and takes no more.
        ending,
        /// The workers have been stopped, and nothing more is planned.
        closed,
    };

    Core(const std::shared_ptr<const Configuration>& chosen, const SchedulerState& owner,
         DeviceTable::Starter starter);

    /// New work is only taken on if it can be seen through. Throws `Error` or `std::bad_alloc`.
    void admit() const;
    /// Lets the task graph, the planner and the tables answer each other until none has news.
    void run_to_fixpoint();

    const Configuration& configuration;
    const SchedulerState& scheduler;
    Stage stage = Stage::open;
    /// When the planner or the watchdog next wants a transaction.
    plan::Seconds alarm_at = plan::never;
    Effects effects;

    plan::Planner planner;
    plan::TaskGraph graph;
    DeviceTable devices;
    BuildCache builds{devices, planner.costs(), *scheduler.host};
    BufferTable buffers{planner, devices, effects};
    JobTable jobs{configuration, scheduler, planner, graph, devices, builds, buffers, effects};
    BatchTable batches{configuration, scheduler, planner, devices, jobs, effects};
    ShortPath short_path{configuration, planner.devices(), devices, jobs};
    DeviceHealth health;
    nofail::vector<std::weak_ptr<detail::JobState>> streams;
};

} // namespace clsched::runtime
