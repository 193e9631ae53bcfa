#pragma once

#include "device/driver/event_list.hpp"
#include "trace/recorder.hpp"

#include <optional>

namespace clsched::device {

/// Puts one context's commands on the host's clock, for a trace. Only for the device's worker.
class Tracer {
public:
    struct Times {
        double start = 0;
        double end = 0;
    };

    Tracer(std::shared_ptr<trace::Recorder> recorder, std::size_t device, bool queues_late)
        : recorder_(std::move(recorder)), device_(device), queues_late_(queues_late) {}

    /// Of a command that has completed, and was not enqueued before `not_before`. Nothing, and a
    /// mark in the trace, if the driver's answer is impossible.
    std::optional<Times> times_of(const EventList& commands, std::size_t index, double not_before);

    /// Any thread may call this.
    void add(const trace::Slice& slice) const { recorder_->add(device_, slice); }

private:
    std::shared_ptr<trace::Recorder> recorder_;
    std::size_t device_;
    /// A command's stamp of being queued may be from long after its call returned.
    bool queues_late_;
    /// Taken from every stamp, since a double could not hold a count of nanoseconds from 1970.
    std::optional<cl_ulong> first_stamp_;
    /// What to add to the device's clock, and when that was last worked out.
    double offset_ = 0;
    double offset_at_ = 0;
    std::uint64_t count_ = 0;
};

} // namespace clsched::device
