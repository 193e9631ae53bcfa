#pragma once

#include "runtime/tables/job_table.hpp"
#include "support/mutex.hpp"

#include <atomic>

namespace clsched::runtime {

/// In a burst of small jobs, submitters only leave them here, and one thread plans them all. That
/// shares the work between two cores, and keeps the planner's records in one core's cache however
/// many threads submit. Thread-safe, bar the functions that need the engine's lock.
class Intake {
public:
    /// False if it is closed, and the caller must add the job itself. It waits while it is full.
    [[nodiscard]] bool offer(Submission& submission, Host& host);
    [[nodiscard]] bool is_open() const { return is_open_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool empty() const { return size_.load(std::memory_order_acquire) == 0; }

    // Under the engine's lock.

    /// For each submission that went the ordinary way. True if a thread should now `open` it.
    [[nodiscard]] bool note_submission(plan::Seconds now);
    void open();
    /// Adds the oldest submissions to the table. Whatever must follow all of them calls this first.
    void drain(JobTable& jobs, std::size_t most = SIZE_MAX);
    void close(JobTable& jobs);

private:
    /// Guarded by the engine's lock. `taken_` is swapped with `waiting_`, and used from `next_` on.
    nofail::vector<Submission> taken_;
    std::size_t next_ = 0;
    plan::Seconds last_submission_ = 0;
    unsigned in_a_row_ = 0;
    bool is_served_ = false;

    support::BusyMutex mutex_;
    nofail::vector<Submission> waiting_;
    std::atomic<bool> is_open_ = false;
    /// Of both lists.
    std::atomic<std::size_t> size_ = 0;
};

} // namespace clsched::runtime
