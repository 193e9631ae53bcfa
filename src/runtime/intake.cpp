#include "runtime/intake.hpp"

namespace clsched::runtime {

bool Intake::offer(Submission& submission, Host& host) {
    while (is_open() &&
           size_.load(std::memory_order_relaxed) >= tuning::most_unplanned_submissions) {
        std::this_thread::yield();
    }
    const std::scoped_lock lock(mutex_);
    if (!is_open()) {
        return false;
    }
    host.begin();
    submission.is_counted = true;
    waiting_.push_back(std::move(submission));
    ++size_;
    return true;
}

bool Intake::note_submission(plan::Seconds now) {
    const bool follows = now - std::exchange(last_submission_, now) < tuning::gap_in_a_burst;
    in_a_row_ = follows ? in_a_row_ + 1 : 0;
    return in_a_row_ >= tuning::submissions_in_a_burst && !std::exchange(is_served_, true);
}

void Intake::open() {
    is_open_ = true;
}

void Intake::drain(JobTable& jobs, std::size_t most) {
    // Those that come meanwhile must not keep the caller here.
    const std::size_t count = std::min(most, size_.load());
    for (std::size_t i = 0; i < count; ++i) {
        if (next_ == taken_.size()) {
            taken_.clear();
            next_ = 0;
            const std::scoped_lock lock(mutex_);
            taken_.swap(waiting_);
        }
        if (next_ + 1 < taken_.size()) {
            taken_[next_ + 1].prefetch();
        }
        // Moved, so that the list holds nothing of a job that has ended.
        Submission submission = std::move(taken_[next_++]);
        jobs.add(submission, {});
    }
    if (count > 0) {
        size_ -= count;
    }
}

void Intake::close(JobTable& jobs) {
    {
        const std::scoped_lock lock(mutex_);
        is_open_ = false;
    }
    is_served_ = false;
    in_a_row_ = 0;
    drain(jobs);
}

} // namespace clsched::runtime
