#include "runtime/merge_history.hpp"

#include "support/tuning.hpp"
#include "work/access.hpp"
#include "work/data_object.hpp"
#include "work/source.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace clsched::runtime {

std::size_t MergeHistory::key_of(const Range& range, work::Steps steps) {
    std::size_t key = 0;
    for (const std::uint64_t side : detail::Access::size(range)) {
        boost::hash_combine(key, std::bit_width(side));
    }
    for (const detail::Step& step : steps) {
        boost::hash_combine(key, step.kernel->source->hash);
        boost::hash_combine(key, step.kernel->name);
    }
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, auto /*where*/) {
        boost::hash_combine(key, std::bit_width(work::bytes_of(array)));
    });
    return key | 1U;
}

plan::Seconds MergeHistory::Entry::take_time(const Run& run) {
    return run.planning + run.end - std::max(run.start, std::exchange(latest_end, run.end));
}

bool MergeHistory::Entry::should_try_again() {
    if (whole_runs > 1 && whole_time > split_time) {
        return true;
    }
    const bool is_due = whole_since_split > tuning::work_between_merges * split_time;
    whole_since_split = is_due ? 0 : whole_since_split;
    return is_due;
}

MergeHistory::Entry& MergeHistory::entry_for(std::size_t key) {
    Entry& entry = entries_.at(key / 2 % entries_.size());
    if (entry.key != key) {
        entry = {key};
    }
    return entry;
}

bool MergeHistory::should_split(std::size_t key) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entry_for(key);
    return entry.poor_splits < 2 || entry.should_try_again();
}

bool MergeHistory::should_leave_home(std::size_t key, std::uint64_t items) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entry_for(key);
    const bool is_long = entry.whole_runs > 1 && entry.whole_time > tuning::job_worth_leaving_home;
    if (entry.trials < 2 && (is_long || items >= tuning::items_worth_leaving_home)) {
        ++entry.trials;
        return true;
    }
    return (entry.has_gained && entry.poor_splits < 2) ||
           (is_long && entry.split_time > 0 && entry.should_try_again());
}

void MergeHistory::record_split(std::size_t key, const Run& run, plan::Seconds alone) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entry_for(key);
    const plan::Seconds time = entry.take_time(run);
    entry.split_time = time;
    entry.poor_splits = alone < tuning::gain_worth_merging * time ? entry.poor_splits + 1 : 0;
    entry.has_gained |= entry.poor_splits == 0;
}

void MergeHistory::record_whole(std::size_t key, const Run& run) {
    const std::scoped_lock lock(mutex_);
    Entry& entry = entry_for(key);
    const plan::Seconds time = entry.take_time(run);
    // Brief jobs end in batches, so one's time says little. The first includes compiling.
    constexpr unsigned averaged = 256;
    entry.whole_time += (time - entry.whole_time) / std::clamp(entry.whole_runs++, 1U, averaged);
    entry.whole_since_split += time;
}

} // namespace clsched::runtime
