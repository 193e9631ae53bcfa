#include "device/driver/event_list.hpp"

#include "support/clock.hpp"

#include <algorithm>

namespace clsched::device {

void EventList::add(Owned<cl_event> event) {
    events_.push_back(std::move(event));
    if (traced_) {
        enqueued_at_.push_back(support::now());
    }
}

bool EventList::poll() {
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

void EventList::synchronise() const {
    // Reading a status is not a synchronisation point, but a wait is, and this one is over at once.
    if (completed_ > 0) {
        cl_event event = events_[completed_ - 1].get();
        check(clWaitForEvents(1, &event), "clWaitForEvents");
    }
}

std::optional<cl_int> EventList::status_of(std::size_t index) const {
    cl_int status = CL_COMPLETE;
    const cl_int code = clGetEventInfo(event(index), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                       sizeof(status), &status, nullptr);
    return code == CL_SUCCESS ? std::optional(status) : std::nullopt;
}

bool EventList::has_failure() const {
    for (std::size_t i = completed_; i < events_.size(); ++i) {
        if (status_of(i).value_or(-1) < 0) {
            return true;
        }
    }
    return false;
}

Activity EventList::activity() const {
    Activity activity = Activity::ended;
    for (std::size_t i = completed_; i < events_.size(); ++i) {
        const std::optional<cl_int> status = status_of(i);
        if (!status) {
            activity = std::min(activity, Activity::unknown);
        } else if (*status > CL_COMPLETE) {
            activity =
                std::min(activity, *status == CL_RUNNING ? Activity::running : Activity::queued);
        }
    }
    return activity;
}

} // namespace clsched::device
