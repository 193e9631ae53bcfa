#pragma once

#include "support/threads.hpp"

#include <atomic>
#include <climits>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace clsched::detail {
class JobState;
} // namespace clsched::detail

namespace clsched::runtime {

/// A failure that `wait_all` throws unless someone has seen it first.
struct Mishap {
    explicit Mishap(std::exception_ptr what) : error(std::move(what)) {}

    const std::exception_ptr error;
    std::atomic<bool> seen = false;
};

/// Where the application's code runs, and the count of all that `wait_all` waits for. Each kind of
/// code has its own threads, so that a handler which waits for a job cannot hold up that job's
/// reductions. Thread-safe.
class Host : public std::enable_shared_from_this<Host> {
public:
    enum class Role : std::uint8_t { handler, reduction, device_event, check, step, stream };

    /// Marks this thread as running the application's code on behalf of jobs, so that a wait for
    /// one of them can be refused: for `stream` alone, or without one for any.
    class Scope {
    public:
        explicit Scope(const Host& host, const detail::JobState* stream = nullptr);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

        /// If set, it gets the jobs that this thread submits.
        std::vector<std::shared_ptr<detail::JobState>>* submitted = nullptr;

    private:
        friend class Host;

        static inline thread_local const Scope* innermost = nullptr;
        const Host* host_;
        const detail::JobState* stream_;
        const Scope* outer_;
    };

    /// How many threads run host steps and twins.
    static unsigned step_threads();

    /// Counts a job until its `end`.
    void begin() { ++outstanding_; }
    void end();

    /// Runs and counts `function`, whose exception becomes a mishap. False after `close`.
    bool post(Role role, std::function<void()> function);
    /// Whether this thread is running the application's code.
    [[nodiscard]] bool is_calling() const;
    /// Whether the job, or if it is null a new one, may need this thread in order to end.
    [[nodiscard]] bool is_needed_by(const detail::JobState* job) const;

    void note_submission(const std::shared_ptr<detail::JobState>& job) const;
    void record(std::shared_ptr<Mishap> mishap);
    /// An ended job that still keeps some of the application's objects.
    void remember(std::weak_ptr<detail::JobState> job);

    /// Waits until nothing is counted but the caller itself.
    void drain();
    /// Whether `drain` would return by `deadline`.
    bool is_drained_by(double deadline);
    /// Throws the first mishap that nobody has seen.
    void rethrow_unseen();
    /// Drains, and ends the threads.
    void close();

private:
    support::Threads& threads_for(Role role);

    std::atomic<std::size_t> outstanding_ = 0;
    std::mutex mutex_;
    std::condition_variable drained_;
    bool closed_ = false;
    std::vector<std::shared_ptr<Mishap>> mishaps_;
    std::vector<std::weak_ptr<detail::JobState>> keepers_;

    support::Threads handlers_{"clsched-handler", 4};
    support::Threads reductions_{"clsched-reduce", 2};
    support::Threads device_events_{"clsched-events", 1};
    support::Threads checks_{"clsched-check", 1};
    support::Threads steps_{"clsched-host", step_threads()};
    /// Two for each stream, which keeps them until it ends.
    support::Threads streams_{"clsched-stream", UINT_MAX};
};

} // namespace clsched::runtime
