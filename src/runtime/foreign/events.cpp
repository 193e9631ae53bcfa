#include "runtime/foreign/events.hpp"

#include "device/driver/quirks.hpp"
#include "runtime/engine.hpp"
#include "runtime/foreign/contexts.hpp"
#include "runtime/waiting.hpp"
#include "support/clock.hpp"

#include <algorithm>
#include <thread>

namespace clsched::runtime {
namespace {

template <class T>
T ask_event(cl_event event, cl_event_info what) {
    return device::query<T>(CLSCHED_CALL(clGetEventInfo), event, what);
}

/// Drops the events that have completed. Returns the status of one that has failed, or zero.
cl_int sift(Events& events) {
    cl_int failure = 0;
    std::erase_if(events, [&](const device::Owned<cl_event>& event) {
        cl_int status = CL_COMPLETE;
        const cl_int code = clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                           sizeof(status), &status, nullptr);
        failure = std::min({failure, code, status});
        return code == CL_SUCCESS && status == CL_COMPLETE;
    });
    return failure;
}

/// The event of the job's last kernel, if that is launched soon. Null otherwise.
///
/// A command that waits for a user event cannot be chained, so one such event would keep all later
/// turns of a loop on the host. The short wait here lets the device catch up with the loop instead.
device::Owned<cl_event> end_of_chain(Engine& engine, const detail::JobState& job,
                                     cl_context context) {
    const std::shared_ptr<device::Chain> chain =
        engine.locked([&](Core& core) { return core.jobs.chain_of(job.id(), context); });
    if (!chain) {
        return nullptr;
    }
    const auto is_over = [&] { return chain->has_end || job.status() > JobStatus::running; };
    const plan::Seconds deadline =
        support::Threads::is_any_current() ? 0 : support::now() + tuning::patience_for_a_launch;
    help_until(*engine.scheduler, is_over, deadline);
    while (!is_over() && support::now() < deadline) {
        std::this_thread::sleep_for(std::chrono::duration<double>(tuning::shortest_event_poll));
        help_until(*engine.scheduler, is_over, deadline);
    }
    return chain->has_end && job.status() <= JobStatus::running ? device::retain(chain->end.get())
                                                                : nullptr;
}

} // namespace

PendingCommands take_events(const std::vector<EventHandle>& handles,
                            const Configuration& configuration, cl_context home) {
    PendingCommands pending;
    for (const EventHandle handle : handles) {
        ask_about(handle.get(), "one of JobOptions::after", [&](cl_event event) {
            if (device::quirks::shows_no_event(
                    ask_event<cl_command_type>(event, CL_EVENT_COMMAND_TYPE))) {
                throw device::DriverError("clGetEventInfo", CL_INVALID_EVENT);
            }
            auto* const context = ask_event<cl_context>(event, CL_EVENT_CONTEXT);
            require_adopted(context, configuration, "the context of one of JobOptions::after");
            auto* const queue = ask_event<cl_command_queue>(event, CL_EVENT_COMMAND_QUEUE);
            auto status = ask_event<cl_int>(event, CL_EVENT_COMMAND_EXECUTION_STATUS);
            // A command that is never flushed may never run.
            if (queue != nullptr && status == CL_QUEUED) {
                clFlush(queue);
                status = ask_event<cl_int>(event, CL_EVENT_COMMAND_EXECUTION_STATUS);
            }
            if (status != CL_COMPLETE) {
                pending.events.push_back(device::retain(event));
                pending.are_at_home &= queue != nullptr && context == home;
                pending.are_submitted &= status == CL_SUBMITTED || status == CL_RUNNING;
            }
        });
    }
    return pending;
}

cl_event event_for(Engine& engine, detail::JobState& job, cl_context context) {
    return ask_about(context, "the context for a job's event", [&](cl_context own) {
        require_adopted(own, *engine.configuration, "the context for a job's event");
        if (device::Owned<cl_event> end = end_of_chain(engine, job, own)) {
            return end.release();
        }
        device::Owned<cl_event> event = device::create(CLSCHED_CALL(clCreateUserEvent), own);
        job.when_ended([kept = std::shared_ptr(device::retain(event.get())), &job] {
            clSetUserEventStatus(kept.get(), job.failure()
                                                 ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                                                 : CL_COMPLETE);
        });
        return event.release();
    });
}

void EventWatch::watch(Engine& engine, PendingEvents pending) {
    pending.since = support::now();
    thread_.post([this, kept = engine.shared_from_this(),
                  own = nofail::make_shared<PendingEvents>(std::move(pending))] {
        pending_.push_back(std::move(*own));
        poll(kept);
    });
}

void EventWatch::poll(const std::shared_ptr<Engine>& engine) {
    std::erase_if(pending_, [&](PendingEvents& own) {
        const std::shared_ptr<detail::JobState> job = own.job.lock();
        if (!job || job->status() > JobStatus::running) {
            return true;
        }
        const cl_int failure = sift(own.events);
        const bool has_ended = failure != 0 || own.events.empty();
        if (has_ended) {
            engine->transact([&](Core& core) { core.jobs.on_events(job->id(), failure); });
        }
        return has_ended;
    });
    if (pending_.empty()) {
        thread_.cancel_alarm();
        return;
    }
    const plan::Seconds now = support::now();
    thread_.set_alarm(
        now + std::clamp((now - pending_.back().since) / tuning::waits_between_event_polls,
                         tuning::shortest_event_poll, tuning::longest_event_poll),
        [this, engine] { poll(engine); });
}

} // namespace clsched::runtime
