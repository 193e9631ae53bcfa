#pragma once

#include "runtime/handles/failure_log.hpp"
#include "runtime/host/exit_watch.hpp"
#include "runtime/host/stream_threads.hpp"
#include "support/nofail.hpp"
#include "support/threads.hpp"

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>

namespace clsched::detail {
class JobState;
} // namespace clsched::detail

namespace clsched::runtime {

/// Where the application's code runs, and the count of all that `wait_all` waits for. Each kind of
/// code has its own threads, so that a handler which waits for a job cannot hold up that job's
/// reductions. Thread-safe.
class Host : public std::enable_shared_from_this<Host> {
public:
    enum class Role : std::uint8_t { handler, reduction, device_event, check, step };

    /// Marks this thread as running the application's code on behalf of jobs, so that a wait for
    /// one of them can be refused: for `stream` alone, or without one for any.
    class Scope {
    public:
        explicit Scope(const Host& host, const detail::JobState* stream = nullptr);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

        /// If set, it gets the jobs that this thread submits.
        nofail::vector<std::shared_ptr<detail::JobState>>* submitted = nullptr;

    private:
        friend class Host;

        static inline thread_local const Scope* innermost = nullptr;
        const Host* host_;
        const detail::JobState* stream_;
        const Scope* outer_;
        WatchExitHere watch_;
    };

    /// How many threads run host steps and twins.
    static unsigned step_threads();

    /// Counts a job until its `end`.
    void begin() { ++outstanding_; }
    void end();

    /// Starts the role's first thread, where that may still fail. Throws `Error`.
    void prepare(Role role) { threads_for(role).start(); }

    /// Runs and counts `function`, whose exception becomes a failure. After `close` it returns
    /// false, and leaves the function.
    bool post(Role role, nofail::Function&& function);
    [[nodiscard]] StreamThreads& stream_threads() { return stream_threads_; }
    /// Whether this thread is running the application's code.
    [[nodiscard]] bool is_calling() const;
    /// Whether the job, or if it is null a new one, may need this thread in order to end.
    [[nodiscard]] bool is_needed_by(const detail::JobState* job) const;

    void note_submission(const std::shared_ptr<detail::JobState>& job) const;
    [[nodiscard]] FailureLog& failures() { return failures_; }
    /// For what a handler has just thrown.
    void record_current_exception();
    /// An ended job that still keeps some of the application's objects.
    void remember(const std::shared_ptr<detail::JobState>& job);

    [[nodiscard]] std::size_t outstanding() const { return outstanding_; }
    [[nodiscard]] bool is_idle() const { return outstanding_ == 0; }
    /// Waits until nothing is counted but the caller itself.
    void drain();
    /// Whether `drain` would return by `deadline`.
    bool is_drained_by(double deadline);

    /// Drains, and ends the threads.
    void close();

private:
    support::Threads& threads_for(Role role);

    std::atomic<std::size_t> outstanding_ = 0;
    std::mutex mutex_;
    std::condition_variable drained_;
    bool closed_ = false;
    FailureLog failures_;
    nofail::vector<std::weak_ptr<detail::JobState>> keepers_;

    support::Threads handlers_{"clsched-handler", 4};
    support::Threads reductions_{"clsched-reduce", 2};
    support::Threads device_events_{"clsched-events", 1};
    support::Threads checks_{"clsched-check", 1};
    support::Threads steps_{"clsched-host", step_threads()};
    StreamThreads stream_threads_;
};

} // namespace clsched::runtime
