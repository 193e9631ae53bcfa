#pragma once

#include "runtime/tables/batch_table.hpp"
#include "runtime/tables/buffer_table.hpp"

namespace clsched::runtime {

/// Retires a device that fails or hangs, and brings it back once it passes a trial.
class DeviceHealth {
public:
    DeviceHealth(std::shared_ptr<const Configuration> configuration,
                 const SchedulerState& scheduler, plan::Planner& planner, DeviceTable& devices,
                 BuildCache& builds, JobTable& jobs, BatchTable& batches, BufferTable& buffers)
        : configuration_(std::move(configuration)), scheduler_(scheduler), planner_(planner),
          devices_(devices), builds_(builds), jobs_(jobs), batches_(batches), buffers_(buffers) {}

    void on_opened(plan::DeviceId device);
    /// Takes back all that the device holds, and gives up its worker.
    void retire(plan::DeviceId device, const device::Fault& fault);

    /// The watchdog, which also starts the trials that are due.
    void check(plan::Seconds now, const plan::DeviceSet& disconnected);
    [[nodiscard]] plan::Seconds next_check() const;

private:
    [[nodiscard]] plan::Seconds hang_deadline(const DeviceState& state) const;
    [[nodiscard]] device::Fault silence_of(plan::DeviceId device) const;
    void tell_application(plan::DeviceId device, bool retired);

    const std::shared_ptr<const Configuration> configuration_;
    const SchedulerState& scheduler_;
    plan::Planner& planner_;
    DeviceTable& devices_;
    BuildCache& builds_;
    JobTable& jobs_;
    BatchTable& batches_;
    BufferTable& buffers_;
};

} // namespace clsched::runtime
