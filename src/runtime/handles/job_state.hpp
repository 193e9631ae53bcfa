#pragma once

#include "plan/ids.hpp"
#include "runtime/handles/scheduler_state.hpp"
#include "support/nofail.hpp"

#include <clsched/devices.hpp>
#include <clsched/job.hpp>
#include <clsched/task.hpp>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

namespace clsched::runtime {

inline constexpr const char* host_name = "host threads";

/// Why each device cannot run a sequence of kernels. Jobs share it, so that a report also explains
/// a build that failed after its job had ended on other devices.
struct BuildNotes {
    mutable std::mutex mutex;
    plan::PerDevice<std::string> notes;
    /// It counts the changes.
    std::uint64_t version = 0;
    std::condition_variable changed;
};

} // namespace clsched::runtime

namespace clsched::detail {

/// What a `Job` refers to. Thread-safe; its lock is only ever taken after the engine's.
class JobState : public std::enable_shared_from_this<JobState> {
public:
    using Handler = std::function<void(const Job&)>;

    JobState(plan::JobId id, std::shared_ptr<const runtime::SchedulerState> scheduler, Task task);
    JobState(const JobState&) = delete;
    JobState& operator=(const JobState&) = delete;
    ~JobState() = default;

    // The engine's side.

    [[nodiscard]] plan::JobId id() const { return id_; }
    [[nodiscard]] const runtime::SchedulerState& scheduler() const { return *scheduler_; }
    /// Reductions are combined one at a time.
    [[nodiscard]] std::mutex& reduction_mutex() { return reduction_mutex_; }

    void set_notes(std::shared_ptr<const runtime::BuildNotes> notes) {
        const std::scoped_lock lock(mutex_);
        notes_ = std::move(notes);
    }
    /// For `Report::note`. Only before anyone else has the job.
    void set_fallback(std::shared_ptr<const std::string> note) { fallback_ = std::move(note); }
    /// Adds the counts of `part`, and takes its note if it has one. Host threads all count as one.
    void tally(plan::DeviceId device, const DeviceReport& part, double progress = 0);

    /// Once it has ended. Null if it is done.
    [[nodiscard]] const std::shared_ptr<runtime::Failure>& failure() const { return failure_; }
    /// Tells `failure` who owns the job's arrays. Only before the job's end.
    void list_owners(plan::Loss& failure) const;
    void mark_running() { running_.store(true, std::memory_order_relaxed); }
    /// A cancel that the application has not asked of this job, and so acknowledges nothing.
    void stop() const;

    void absorb(const JobState& other);
    /// For a stream, which the engine does not know.
    void set_canceller(nofail::Function canceller) { canceller_ = std::move(canceller); }
    /// Like `on_done`, but for the library's own brief code, on whichever thread ends the job.
    void when_ended(nofail::Function function);

    /// Marks the end; `failure` is null for success. Then `announce`, with no lock held.
    void end(std::shared_ptr<runtime::Failure> failure);
    static void announce(std::shared_ptr<JobState> job);

    // The application's side.

    void wait();
    bool wait_for(double seconds);
    void cancel();
    [[nodiscard]] JobStatus status() const;
    [[nodiscard]] double progress() const { return progress_; }
    [[nodiscard]] Report report() const;
    void on_done(Handler handler);
    /// The application knows that the job has ended, so no handler can still need its arguments.
    void release_objects();

private:
    void order_earlier_submissions() const;
    void run_handler(const Handler& handler);
    void observe();
    [[nodiscard]] bool ended_as_asked() const;

    void release_if_unwanted(std::unique_lock<std::mutex> lock);

    const plan::JobId id_;
    const std::shared_ptr<const runtime::SchedulerState> scheduler_;
    std::shared_ptr<const runtime::BuildNotes> notes_;
    std::shared_ptr<const std::string> fallback_;
    std::atomic<double> progress_ = 0;

    std::mutex reduction_mutex_;

    mutable std::mutex mutex_;
    std::condition_variable has_ended_;
    /// Holds the application's shared_ptrs. They are kept until the application has waited, or has
    /// dropped the job, since until then a handler that needs them may still be attached.
    std::vector<Step> steps_;
    bool keeps_objects_ = false;
    std::atomic<bool> ended_ = false;
    std::atomic<bool> running_ = false;
    std::atomic<bool> cancel_requested_ = false;
    bool observed_ = false;
    std::shared_ptr<runtime::Failure> failure_;
    nofail::Function canceller_;
    nofail::vector<nofail::Function> watchers_;
    nofail::vector<Handler> handlers_;
    std::size_t handlers_unfinished_ = 0;
    nofail::small_vector<std::pair<plan::DeviceId, DeviceReport>, 1> tallies_;
};

} // namespace clsched::detail
