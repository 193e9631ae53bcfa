#pragma once

#include "device/execution/courier.hpp"
#include "device/execution/flight.hpp"
#include "device/execution/resources.hpp"
#include "support/nofail.hpp"

#include <algorithm>
#include <memory>
#include <optional>

namespace clsched::device {

/// One context's flights, from its opening to the end of its last command. Only for the worker.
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

    /// Stops all flights. The listener hears of it once they can do a job's memory no more harm.
    void fail(Fault failure);

    void write_off() const { std::ranges::for_each(flights_, &Flight::write_off); }

    [[nodiscard]] bool failed() const { return failed_at_.has_value(); }
    /// Nothing uses its memory any more, so it can be destroyed.
    [[nodiscard]] bool empty() const {
        return flights_.empty() && courier_.empty() && !unreported_;
    }

private:
    plan::Seconds advance();
    std::optional<plan::Seconds> advance_flights();
    Fault trace_to_kernel(Fault failure);
    plan::Seconds clear_wreck();

    DeviceResources resources_;
    nofail::list<Flight> flights_;
    Courier courier_{resources_};
    /// When one of each last moved on.
    plan::Seconds flights_since_ = 0;
    plan::Seconds errands_since_ = 0;
    bool alone_ = false;
    std::atomic<double>& last_progress_;
    std::optional<plan::Seconds> failed_at_;
    std::optional<Fault> unreported_;
};

} // namespace clsched::device
