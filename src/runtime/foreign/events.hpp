#pragma once

#include "device/driver/opencl.hpp"
#include "plan/ids.hpp"
#include "support/threads.hpp"

#include <clsched/handle.hpp>

#include <vector>

namespace clsched::detail {
class JobState;
} // namespace clsched::detail

namespace clsched::runtime {

class Engine;
struct Configuration;

using Events = std::vector<device::Owned<cl_event>>;

/// Retains those that have not completed, and flushes their queues. Throws `Error`.
Events take_events(const std::vector<EventHandle>& handles, const Configuration& configuration);

/// For `Job::event`.
cl_event event_for(detail::JobState& job, const Configuration& configuration, cl_context context);

/// A job that waits for nothing but the application's events.
struct PendingEvents {
    std::weak_ptr<detail::JobState> job;
    Events events;
    plan::Seconds since = 0;
};

/// Tells the job table when jobs' events have ended. It polls, at a small fraction of the time that
/// it has waited, since NVIDIA's callbacks come late and others' can be lost. Thread-safe.
class EventWatch {
public:
    /// Before the first `watch`. Throws `Error`.
    void start() { thread_.start(); }
    void watch(Engine& engine, PendingEvents pending);
    /// Once all jobs have ended.
    void join() { thread_.join(plan::never); }

private:
    void poll(const std::shared_ptr<Engine>& engine);

    support::Threads thread_{"clsched-events", 1};
    /// Only for that thread.
    nofail::list<PendingEvents> pending_;
};

} // namespace clsched::runtime
