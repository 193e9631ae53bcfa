#pragma once

#include "device/execution/batch_execution.hpp"
#include "device/execution/command_runner.hpp"
#include "device/execution/resources.hpp"
#include "support/nofail.hpp"

#include <algorithm>
#include <memory>
#include <optional>

namespace clsched::device {

/// Advances one context's batches and commands in order, until the last has ended.
/// Only for the worker.
class Pipeline {
public:
    Pipeline(const std::shared_ptr<const Context>& context, Settings settings,
             std::shared_ptr<Listener> listener, std::shared_ptr<Waker> waker,
             std::atomic<double>& last_progress);

    [[nodiscard]] DeviceResources& resources() { return resources_; }
    void add(std::shared_ptr<Batch> batch);
    void add(std::shared_ptr<Command> command);

    /// Does what can be done now, and says when to look again; `never` to wait for the waker.
    plan::Seconds pump();

    /// Stops all batches. The listener hears of it once they can do a job's memory no more harm.
    void fail(Fault fault);

    void write_off() const { std::ranges::for_each(batches_, &BatchExecution::write_off); }

    [[nodiscard]] bool failed() const { return failed_at_.has_value(); }
    /// Nothing uses its memory any more, so it can be destroyed.
    [[nodiscard]] bool empty() const {
        return batches_.empty() && commands_.empty() && !unreported_;
    }

private:
    plan::Seconds advance();
    [[nodiscard]] Writer standing_of(plan::BatchId id) const;
    std::optional<plan::Seconds> advance_batches();
    Fault trace_to_kernel(Fault fault);
    plan::Seconds wind_down();

    DeviceResources resources_;
    nofail::list<BatchExecution> batches_;
    CommandRunner commands_{resources_};
    /// When a batch, and when a command, last moved on.
    plan::Seconds batches_since_ = 0;
    plan::Seconds commands_since_ = 0;
    /// The newest batch found the device idle.
    bool alone_ = false;
    std::atomic<double>& last_progress_;
    std::optional<plan::Seconds> failed_at_;
    std::optional<Fault> unreported_;
};

} // namespace clsched::device
