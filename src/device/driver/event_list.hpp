#pragma once

#include "device/driver/opencl.hpp"
#include "support/nofail.hpp"

#include <cstddef>
#include <optional>

namespace clsched::device {

/// How far commands have got that the library no longer wants. The later, the less is at risk.
enum class Activity : std::uint8_t {
    running,
    /// Not started, perhaps for ever.
    queued,
    /// The driver no longer answers, which it does when the context has died with its commands.
    unknown,
    ended,
};

/// The events of one batch on one in-order queue. All are kept and checked, since a later
/// command's success proves nothing about an earlier one's.
class EventList {
public:
    /// `call` names the commands in errors.
    EventList(const char* call, bool traced) : call_(call), traced_(traced) {}

    void add(Owned<cl_event> event);

    /// Whether more have completed. If one has failed it throws `DriverError`, and `completed()`
    /// is that one's position.
    bool poll();
    /// The commands that have completed are visible to this thread afterwards.
    void synchronise() const;
    [[nodiscard]] Activity activity() const;
    /// Whether any has failed, whatever those before it are doing.
    [[nodiscard]] bool has_failure() const;

    [[nodiscard]] std::size_t size() const { return events_.size(); }
    [[nodiscard]] std::size_t completed() const { return completed_; }
    [[nodiscard]] bool done() const { return completed_ == events_.size(); }
    [[nodiscard]] cl_event event(std::size_t index) const { return events_[index].get(); }
    /// Only if they are traced.
    [[nodiscard]] double enqueued_at(std::size_t index) const { return enqueued_at_[index]; }
    [[nodiscard]] cl_event last() const { return events_.empty() ? nullptr : events_.back().get(); }

private:
    /// Nothing if the driver does not answer.
    [[nodiscard]] std::optional<cl_int> status_of(std::size_t index) const;

    const char* call_;
    bool traced_;
    nofail::vector<Owned<cl_event>> events_;
    nofail::vector<double> enqueued_at_;
    std::size_t completed_ = 0;
};

} // namespace clsched::device
