#pragma once

#include "plan/ids.hpp"
#include "work/phases.hpp"

#include <clsched/range.hpp>

#include <array>
#include <mutex>

namespace clsched::runtime {

/// Whether splitting a job with a `shared` array gains more than merging costs, going by the jobs
/// like it. That depends on how much a kernel changes, which only a run shows. Thread-safe.
class MergeHistory {
public:
    /// The same for calls of the same kernels and of about the same size. It is never zero.
    static std::size_t key_of(const Range& range, work::Steps steps);

    [[nodiscard]] bool should_split(std::size_t key);
    /// `alone` is what the job's chunks would have taken its quickest device.
    void record_split(std::size_t key, plan::Seconds time, plan::Seconds alone);
    void record_whole(std::size_t key, plan::Seconds time);

private:
    struct Entry {
        std::size_t key = 0;
        /// Split jobs in a row that have gained little. A first one's time includes compiling.
        unsigned poor_splits = 0;
        unsigned whole_runs = 0;
        plan::Seconds split_time = 0;
        plan::Seconds whole_time = 0;
        plan::Seconds whole_since_split = 0;
    };

    Entry& entry_for(std::size_t key);

    std::mutex mutex_;
    std::array<Entry, 64> entries_{};
};

} // namespace clsched::runtime
