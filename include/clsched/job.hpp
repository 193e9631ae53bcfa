#pragma once

#include <clsched/detail/count.hpp>
#include <clsched/detail/export.hpp>
#include <clsched/handle.hpp>
#include <clsched/report.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace clsched {
namespace detail {
class JobState;
} // namespace detail

/// A job is `running` from when its first chunk is given to a device or a host thread.
enum class JobStatus { queued, running, done, failed, cancelled };

/// A handle to submitted work, which ends exactly once: done, failed or cancelled. Copies refer to
/// the same job. Thread-safe. The destructor does not wait, and a handle may outlive its scheduler.
class CLSCHED_API Job {
public:
    /// Refers to no job; every call on it throws `Error`. It is there to be assigned to.
    Job() = default;

    /// Returns when the job has ended, which may be before its handlers run.
    /// Throws `Error` if it failed or was cancelled. What the job was to write may then be read
    /// again, as it is.
    void wait() const;

    /// Whether the job has ended, in whichever way, within `timeout`.
    bool wait_for(std::chrono::duration<double> timeout) const; // NOLINT(modernize-use-nodiscard)

    /// A request: no new chunk starts, and the job may still end as done.
    void cancel() const;

    /// Looking changes nothing: a failure that is only seen here still counts as unseen.
    [[nodiscard]] JobStatus status() const;

    /// The finished part of the range, from 0 to 1.
    [[nodiscard]] double progress() const;

    /// The work finished so far.
    [[nodiscard]] Report report() const;

    /// A `cl_event` of one of `Options::contexts`, which the caller must release. It completes once
    /// the job's results are in place, and gets a negative status if a failure or `cancel` prevents
    /// that. It may complete just before `status` changes.
    [[nodiscard]] _cl_event* event(ContextHandle context) const;

    /// Runs `handler(job)` once, after the job has ended, on one of the scheduler's host threads;
    /// on this thread if the scheduler is gone. `Scheduler::wait_all` rethrows what it throws.
    template <std::invocable<const Job&> Handler>
    void on_done(Handler handler) const {
        // Shared, because std::function refuses a handler that can only be moved.
        attach([shared = std::make_shared<Handler>(std::move(handler))](const Job& job) {
            (*shared)(job);
        });
    }

private:
    friend struct detail::Access;

    explicit Job(std::shared_ptr<detail::JobState> state) : state_(std::move(state)) {}

    void attach(std::function<void(const Job&)> handler) const;
    [[nodiscard]] detail::JobState& state() const;

    std::shared_ptr<detail::JobState> state_;
};

} // namespace clsched
