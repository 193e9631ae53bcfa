#include "device/execution/tracer.hpp"

#include "support/clock.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

/// More than two crystals differ.
constexpr double drift = 100e-6;
/// More than the first estimates of the offset are out.
constexpr double tolerance = 0.5;

cl_ulong read_stamp(cl_event event, cl_profiling_info which) {
    cl_ulong value = 0;
    return clGetEventProfilingInfo(event, which, sizeof(value), &value, nullptr) == CL_SUCCESS
               ? value
               : 0;
}

} // namespace

std::optional<Tracer::Times> Tracer::times_of(const EventList& commands, std::size_t index,
                                              double not_before) {
    const double now = support::now();
    // Each question delays the worker, and this one only serves to keep the clocks together.
    ++count_;
    const bool aligns = !queues_late_ && (!first_stamp_ || count_ < 32 || count_ % 16 == 0);
    const cl_ulong queued =
        aligns ? read_stamp(commands.event(index), CL_PROFILING_COMMAND_QUEUED) : 0;
    const cl_ulong start = read_stamp(commands.event(index), CL_PROFILING_COMMAND_START);
    const cl_ulong end = read_stamp(commands.event(index), CL_PROFILING_COMMAND_END);
    const double longest = now - not_before + tolerance;
    if (start == 0 || end < start || 1e-9 * static_cast<double>(end - start) > longest) {
        recorder_->mark(device_, trace::bad_stamp_mark);
        return std::nullopt;
    }
    const bool is_first = !first_stamp_;
    first_stamp_ = first_stamp_.value_or(start);
    const auto seconds = [&](cl_ulong stamp) {
        return 1e-9 * static_cast<double>(static_cast<cl_long>(stamp - *first_stamp_));
    };

    // No driver has to tell its clock. But a command was queued before its call returned, and ended
    // before now, so each bounds the offset from above, and the least bound is the closest.
    double bound = now - seconds(end);
    if (queued != 0 && queued <= start) {
        bound = std::min(bound, commands.enqueued_at(index) - seconds(queued));
    }
    const double before = is_first ? bound : offset_ + (drift * (now - offset_at_));
    if (bound < before - tolerance || seconds(start) + before < not_before - tolerance) {
        // Either this stamp is wild or the clock has jumped, so the next one starts afresh.
        first_stamp_.reset();
        recorder_->mark(device_, trace::bad_stamp_mark);
        return std::nullopt;
    }
    offset_ = std::min(before, bound);
    offset_at_ = now;
    return Times{seconds(start) + offset_, seconds(end) + offset_};
}

} // namespace clsched::device
