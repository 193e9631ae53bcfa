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

/// The application's events that a job is to follow.
struct PendingCommands {
    /// Those that have not completed.
    Events events;
    /// They are all commands of the home context, and not user events.
    bool are_at_home = true;
    /// And the driver has handed them all to the device.
    bool are_submitted = true;
};

/// Retains them, and flushes their queues. `home` may be null. Throws `Error`.
PendingCommands take_events(const std::vector<EventHandle>& handles,
                            const Configuration& configuration, cl_context home);

/// For `Job::event`.
cl_event event_for(Engine& engine, detail::JobState& job, cl_context context);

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
