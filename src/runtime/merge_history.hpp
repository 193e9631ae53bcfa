#pragma once

#include "plan/ids.hpp"
#include "work/phases.hpp"

#include <clsched/range.hpp>

#include <array>
#include <mutex>

namespace clsched::runtime {

/// Whether splitting a job with a `shared` array gains more than merging costs, going by the jobs
/// like it. That depends on how much a kernel changes, which only a run shows. It also serves for
/// jobs whose slices are dear to plan. Thread-safe.
class MergeHistory {
public:
    /// The same for calls of the same kernels and of about the same size. It is never zero.
    static std::size_t key_of(const Range& range, work::Steps steps);

    [[nodiscard]] bool should_split(std::size_t key);
    /// The same for a job over adopted Buffers, which must be no slower than the launch that it has
    /// replaced. So while its trials are under way it stays whole, and a brief one gets no more.
    [[nodiscard]] bool should_leave_home(std::size_t key, std::uint64_t items);

    struct Run {
        plan::Seconds start = 0;
        plan::Seconds end = 0;
        /// What its submission took besides.
        plan::Seconds planning = 0;
    };

    /// `alone` is what the job's chunks would have taken its quickest device.
    void record_split(std::size_t key, const Run& run, plan::Seconds alone);
    void record_whole(std::size_t key, const Run& run);

private:
    struct Entry {
        std::size_t key = 0;
        /// Split jobs in a row that have gained little. A first one's time includes compiling.
        unsigned poor_splits = 0;
        unsigned whole_runs = 0;
        unsigned trials = 0;
        bool has_gained = false;
        plan::Seconds split_time = 0;
        plan::Seconds whole_time = 0;
        plan::Seconds whole_since_split = 0;
        plan::Seconds latest_end = 0;

        /// Without what it has spent in a queue behind the job before it.
        plan::Seconds take_time(const Run& run);
        /// For a job whose splits have gained little.
        bool should_try_again();
    };

    Entry& entry_for(std::size_t key);

    std::mutex mutex_;
    std::array<Entry, 64> entries_{};
};

} // namespace clsched::runtime
