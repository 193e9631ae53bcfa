#include "device/execution/pipeline.hpp"

#include "device/execution/polling.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::device {

Pipeline::Pipeline(const std::shared_ptr<const Context>& context, Settings settings,
                   std::shared_ptr<Listener> listener, std::shared_ptr<Waker> waker,
                   std::atomic<double>& last_progress)
    : resources_(context, std::move(settings)), last_progress_(last_progress) {
    resources_.listener = std::move(listener);
    resources_.waker = std::move(waker);
}

void Pipeline::add(std::shared_ptr<Batch> batch) {
    if (!failed()) {
        last_progress_ = empty() ? support::now() : last_progress_.load();
        alone_ = batches_.empty();
        batch->is_lone &= alone_;
        batches_since_ = alone_ ? support::now() : batches_since_;
        batches_.emplace_back(std::move(batch), resources_);
    }
}

void Pipeline::add(std::shared_ptr<Command> command) {
    if (!failed()) {
        commands_since_ = support::now();
        last_progress_ = empty() ? commands_since_ : last_progress_.load();
        commands_.add(std::move(command));
    }
}

plan::Seconds Pipeline::pump() {
    try {
        if (!failed()) {
            return advance();
        }
    } catch (const DeviceFault& error) {
        fail(trace_to_kernel(std::move(*error.fault)));
    }
    return wind_down();
}

plan::Seconds Pipeline::advance() {
    const std::optional<plan::Seconds> next = advance_batches();
    if (!next || commands_.empty()) {
        return next.value_or(0);
    }
    bool progressed = commands_.poll();
    // A kernel that has failed may have damaged a Buffer before it was read.
    if (!commands_.has_arrivals() ||
        std::ranges::none_of(batches_, &BatchExecution::has_failed_kernel)) {
        progressed |= commands_.advance([this](plan::BatchId id) { return standing_of(id); });
    }
    const double now = support::now();
    if (progressed) {
        commands_since_ = now;
        last_progress_ = now;
    }
    // A command that has ended may have freed memory for a batch.
    const plan::Seconds delay =
        poll_delay({now - commands_since_, 0, 0, resources_.settings.callbacks});
    return std::min(*next, commands_.empty() ? now : now + delay);
}

Writer Pipeline::standing_of(plan::BatchId id) const {
    const auto batch = std::ranges::find(batches_, id, &BatchExecution::id);
    if (batch == batches_.end() || batch->is_confirmed()) {
        return Writer::ended;
    }
    return batch->is_launched() && std::next(batch) == batches_.end() ? Writer::last_in_queue
                                                                      : Writer::unfinished;
}

/// Nothing if it broke off, and should go on at once.
std::optional<plan::Seconds> Pipeline::advance_batches() {
    Predecessors before;
    double now = support::now();
    for (auto batch = batches_.begin(); batch != batches_.end();) {
        const bool was_launched = batch->is_launched();
        const bool progressed = batch->advance(before);
        const double start = now;
        if (progressed) {
            last_progress_ = batches_since_ = now = support::now();
        }
        // Some drivers run a command inside its enqueue, and many launches take long on any. What
        // has ended meanwhile is reported before the next batch, which may take as long again.
        const bool took_long = now - start > tuning::blocking_call ||
                               (!was_launched && batch->is_launched() && batch->is_shared());
        batch = batch->is_over() ? batches_.erase(batch) : std::next(batch);
        if (took_long && !before.are_dropping) {
            return std::nullopt;
        }
    }
    const auto waiting = std::ranges::find_if(batches_, &BatchExecution::waits_for_device);
    if (waiting == batches_.end()) {
        // A batch that was held back by one now dropped gets no other chance.
        return before.are_dropping && !batches_.empty() ? support::now() : plan::never;
    }
    const auto behind = static_cast<std::size_t>(std::distance(waiting, batches_.end()) - 1);
    // A lone batch's time includes its copies and its upload, which are over.
    const plan::Seconds spent = alone_ && behind == 0 ? batches_since_ - waiting->assigned_at() : 0;
    return now + poll_delay({now - batches_since_,
                             std::max(waiting->expected() - spent, waiting->expected() / 16),
                             behind, resources_.settings.callbacks, alone_});
}

/// Where a kernel's fault fails every later call, such a call may be the first to show it. Blaming
/// that one would let the kernel go on to bring down further devices.
Fault Pipeline::trace_to_kernel(Fault fault) {
    if (!resources_.faults_stick || fault.in_kernel) {
        return fault;
    }
    const auto faulted = std::ranges::find_if(batches_, &BatchExecution::has_failed_kernel);
    try {
        if (faulted != batches_.end()) {
            faulted->check_commands();
        }
    } catch (const DeviceFault& earlier) {
        if (earlier.fault->in_kernel) {
            return std::move(*earlier.fault);
        }
    }
    return fault;
}

void Pipeline::fail(Fault fault) {
    if (failed()) {
        return;
    }
    failed_at_ = support::now();
    unreported_ = std::move(fault);
    resources_.queues.flush();
}

/// After a fault: reports it once that is safe, and lets go of the abandoned work once it has
/// ended.
plan::Seconds Pipeline::wind_down() {
    const double now = support::now();
    const plan::Seconds age = now - failed_at_.value_or(now);
    const auto is_harmless = [&](Activity activity) {
        return activity == Activity::ended ||
               (activity == Activity::unknown && age > tuning::grace_after_a_fault);
    };
    if (unreported_) {
        bool wait = false;
        for (BatchExecution& batch : batches_) {
            const Activity exposure = batch.exposure();
            if (is_harmless(exposure)) {
                batch.allow_retry();
            } else {
                // Pinned memory can be kept for a driver. Borrowed memory has to be waited for.
                wait |= age <= tuning::grace_after_a_fault ||
                        (batch.borrows() && exposure == Activity::running);
            }
        }
        if (!wait) {
            resources_.listener->failed(*unreported_);
            unreported_.reset();
        }
    }
    // All or none: PoCL aborts if a fault spreads to an event that has been released.
    if (!unreported_ && is_harmless(commands_.activity()) &&
        std::ranges::all_of(
            batches_, [&](const BatchExecution& batch) { return is_harmless(batch.activity()); })) {
        batches_.clear();
        commands_.clear();
    }
    return empty() ? plan::never : now + std::max(100e-6, age / 4);
}

} // namespace clsched::device
