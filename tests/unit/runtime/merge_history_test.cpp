#include "runtime/merge_history.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

struct LeavingHome : testing::Test {
    /// How many of these jobs are split, each waited for.
    int splits_among(int jobs, std::uint64_t items, plan::Seconds whole, plan::Seconds split) {
        int count = 0;
        for (int i = 0; i < jobs; ++i) {
            const bool leaves = history.should_leave_home(1, items);
            const MergeHistory::Run run{now, now += leaves ? split : whole};
            leaves ? history.record_split(1, run, whole) : history.record_whole(1, run);
            count += leaves ? 1 : 0;
        }
        return count;
    }

    MergeHistory history;
    plan::Seconds now = 1;
};

TEST_F(LeavingHome, ABriefJobIsTriedTwiceIfItIsWide) {
    EXPECT_EQ(splits_among(10'000, 1U << 20U, 50e-6, 2e-3), 2);
}

TEST_F(LeavingHome, ANarrowJobIsNeverTriedIfItIsBrief) {
    EXPECT_EQ(splits_among(10'000, 1000, 50e-6, 2e-3), 0);
}

TEST_F(LeavingHome, ALongJobIsSplitOnceItHasBeenTimed) {
    EXPECT_EQ(splits_among(100, 1000, 0.1, 0.05), 98);
}

TEST_F(LeavingHome, JobsThatAreQueuedBehindTheTrialsStay) {
    int count = 0;
    for (int i = 0; i < 100; ++i) {
        count += history.should_leave_home(1, 1U << 20U) ? 1 : 0;
    }
    EXPECT_EQ(count, 2);
}

} // namespace
} // namespace clsched::runtime
