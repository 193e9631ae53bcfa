#include "runtime/foreign/events.hpp"

#include "device/driver/quirks.hpp"
#include "runtime/engine.hpp"
#include "runtime/foreign/contexts.hpp"
#include "support/clock.hpp"

#include <algorithm>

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

} // namespace

Events take_events(const std::vector<EventHandle>& handles, const Configuration& configuration) {
    Events events;
    for (const EventHandle handle : handles) {
        ask_about(handle.get(), "one of JobOptions::after", [&](cl_event event) {
            if (device::quirks::shows_no_event(
                    ask_event<cl_command_type>(event, CL_EVENT_COMMAND_TYPE))) {
                throw device::DriverError("clGetEventInfo", CL_INVALID_EVENT);
            }
            require_adopted(ask_event<cl_context>(event, CL_EVENT_CONTEXT), configuration,
                            "the context of one of JobOptions::after");
            events.push_back(device::retain(event));
            // A command that is never flushed may never run.
            if (auto* queue = ask_event<cl_command_queue>(event, CL_EVENT_COMMAND_QUEUE);
                queue != nullptr &&
                ask_event<cl_int>(event, CL_EVENT_COMMAND_EXECUTION_STATUS) == CL_QUEUED) {
                clFlush(queue);
            }
        });
    }
    sift(events);
    return events;
}

cl_event event_for(detail::JobState& job, const Configuration& configuration, cl_context context) {
    return ask_about(context, "the context for a job's event", [&](cl_context own) {
        require_adopted(own, configuration, "the context for a job's event");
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
