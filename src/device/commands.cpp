#include "device/commands.hpp"

#include "support/clock.hpp"

#include <algorithm>
#include <span>

namespace clsched::device {

void Commands::add(Owned<cl_event> event) {
    events_.push_back(std::move(event));
    if (traced_) {
        enqueued_at_.push_back(support::now());
    }
}

bool Commands::poll() {
    const std::size_t before = completed_;
    for (; !done(); ++completed_) {
        const auto status = query<cl_int>(CLSCHED_CALL(clGetEventInfo), events_[completed_].get(),
                                          CL_EVENT_COMMAND_EXECUTION_STATUS);
        if (status < 0) {
            throw DriverError(call_, status);
        }
        if (status != CL_COMPLETE) {
            break;
        }
    }
    return completed_ > before;
}

void Commands::synchronise() const {
    // Reading a status is not a synchronisation point, but a wait is, and this one is over at once.
    if (completed_ > 0) {
        cl_event event = events_[completed_ - 1].get();
        check(clWaitForEvents(1, &event), "clWaitForEvents");
    }
}

bool Commands::has_failure() const {
    return std::ranges::any_of(
        std::span(events_).subspan(completed_), [](const Owned<cl_event>& event) {
            cl_int status = CL_COMPLETE;
            return clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status),
                                  &status, nullptr) != CL_SUCCESS ||
                   status < 0;
        });
}

Activity Commands::activity() const {
    Activity activity = Activity::ended;
    for (std::size_t i = completed_; i < events_.size(); ++i) {
        cl_int status = CL_COMPLETE;
        if (clGetEventInfo(events_[i].get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status),
                           &status, nullptr) != CL_SUCCESS) {
            activity = std::min(activity, Activity::unknown);
        } else if (status > CL_COMPLETE) {
            activity =
                std::min(activity, status == CL_RUNNING ? Activity::running : Activity::queued);
        }
    }
    return activity;
}

} // namespace clsched::device
