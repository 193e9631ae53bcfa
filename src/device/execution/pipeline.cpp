#include "device/execution/pipeline.hpp"

#include "device/execution/polling.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

/// After a failure, a command that has not started within this time is taken never to.
constexpr plan::Seconds grace = 0.5;

} // namespace

Pipeline::Pipeline(const std::shared_ptr<const Context>& context, Settings settings,
                   std::shared_ptr<Listener> listener, std::shared_ptr<Waker> waker,
                   std::atomic<double>& last_progress)
    : resources_(context, std::move(settings)), last_progress_(last_progress) {
    resources_.listener = std::move(listener);
    resources_.waker = std::move(waker);
}

void Pipeline::add(std::shared_ptr<Batch> batch) {
    if (!failed()) {
        alone_ = flights_.empty();
        flights_since_ = alone_ ? support::now() : flights_since_;
        flights_.emplace_back(std::move(batch), resources_);
    }
}

void Pipeline::add(std::shared_ptr<Command> command) {
    if (!failed()) {
        errands_since_ = support::now();
        courier_.add(std::move(command));
    }
}

plan::Seconds Pipeline::pump() {
    try {
        if (!failed()) {
            return advance();
        }
    } catch (const DeviceFault& error) {
        fail(trace_to_kernel(std::move(*error.failure)));
    }
    return clear_wreck();
}

plan::Seconds Pipeline::advance() {
    const std::optional<plan::Seconds> next = advance_flights();
    if (!next || courier_.empty()) {
        return next.value_or(0);
    }
    bool progressed = courier_.poll();
    // A kernel that has failed may have damaged a window before it was read.
    if (!courier_.has_arrivals() || std::ranges::none_of(flights_, &Flight::has_failed_kernel)) {
        progressed |= courier_.advance();
    }
    const double now = support::now();
    if (progressed) {
        errands_since_ = now;
        last_progress_ = now;
    }
    // A command that has ended may have freed memory for a flight.
    const plan::Seconds delay =
        poll_delay({now - errands_since_, 0, 0, resources_.settings.callbacks});
    return std::min(*next, courier_.empty() ? now : now + delay);
}

/// Nothing if it broke off, and should go on at once.
std::optional<plan::Seconds> Pipeline::advance_flights() {
    Turn turn;
    for (auto flight = flights_.begin(); flight != flights_.end();) {
        const bool was_progress = std::exchange(turn.progressed, false);
        const double start = support::now();
        flight->advance(turn);
        const double end = support::now();
        if (turn.progressed) {
            last_progress_ = flights_since_ = end;
        }
        turn.progressed |= was_progress;
        flight = flight->over() ? flights_.erase(flight) : std::next(flight);
        // Some drivers run a command inside its enqueue. Its end is reported before the next one
        // is started, which may take as long again.
        constexpr plan::Seconds blocking_call = 2e-3;
        if (end - start > blocking_call && !turn.must_drop) {
            return std::nullopt;
        }
    }
    const auto waiting = std::ranges::find_if(flights_, &Flight::waits_for_device);
    if (waiting == flights_.end()) {
        // A flight that was held back by one now dropped gets no other chance.
        return turn.must_drop && !flights_.empty() ? support::now() : plan::never;
    }
    const double now = support::now();
    return now + poll_delay({now - flights_since_, waiting->expected(),
                             static_cast<std::size_t>(std::distance(waiting, flights_.end()) - 1),
                             resources_.settings.callbacks, alone_});
}

/// Where a kernel's fault fails every later call, such a call may be the first to show it. Blaming
/// that one would let the kernel go on to bring down further devices.
Fault Pipeline::trace_to_kernel(Fault failure) {
    if (!resources_.faults_stick || failure.in_kernel) {
        return failure;
    }
    const auto faulted = std::ranges::find_if(flights_, &Flight::has_failed_kernel);
    try {
        if (faulted != flights_.end()) {
            faulted->check_commands();
        }
    } catch (const DeviceFault& earlier) {
        if (earlier.failure->in_kernel) {
            return std::move(*earlier.failure);
        }
    }
    return failure;
}

void Pipeline::fail(Fault failure) {
    if (failed()) {
        return;
    }
    failed_at_ = support::now();
    unreported_ = std::move(failure);
    // Commands that were enqueued just before the failure could otherwise never end.
    clFlush(resources_.write_queue.get());
    for (const DeviceResources::ExecQueue& exec : resources_.exec_queues) {
        clFlush(exec.queue.get());
    }
    clFlush(resources_.read_queue.get());
}

plan::Seconds Pipeline::clear_wreck() {
    const double now = support::now();
    const plan::Seconds age = now - failed_at_.value_or(now);
    const Activity harmless = age > grace ? Activity::unknown : Activity::ended;
    if (unreported_) {
        bool wait = false;
        for (Flight& flight : flights_) {
            const Activity exposure = flight.exposure();
            if (exposure >= harmless) {
                flight.stand_down();
            } else {
                // Pinned memory can be kept for a driver. Borrowed memory has to be waited for.
                wait |= age <= grace || (flight.borrows() && exposure == Activity::running);
            }
        }
        if (!wait) {
            resources_.listener->failed(*unreported_);
            unreported_.reset();
        }
    }
    // All or none: PoCL aborts if a failure spreads to an event that has been released.
    if (!unreported_ && courier_.activity() >= harmless &&
        std::ranges::all_of(flights_,
                            [&](const Flight& flight) { return flight.activity() >= harmless; })) {
        flights_.clear();
        courier_.clear();
    }
    return empty() ? plan::never : now + std::max(100e-6, age / 4);
}

} // namespace clsched::device
