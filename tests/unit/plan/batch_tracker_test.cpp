#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

using BatchTracking = TwoDevices;

TEST_F(BatchTracking, OnlyOneAttemptWinsAChunkThatWasDuplicated) {
    measure_both();
    planner.enqueue(job, spec());
    const Assignment stalled = next_batch();
    now += 1;
    const Assignment copy = next_batch();
    ASSERT_NE(copy.device, stalled.device);
    const Claim first = planner.batches().claim(copy.batch, Hold::secured);
    EXPECT_TRUE(first.won.at(0));
    EXPECT_EQ(first.losers.at(0).batch, stalled.batch);
    EXPECT_FALSE(planner.batches().claim(stalled.batch, Hold::secured).won.at(0));
    EXPECT_TRUE(planner.batches().claim(copy.batch, Hold::secured).won.at(0));
}

TEST_F(BatchTracking, NewsOfABatchThatHasEndedIsIgnored) {
    planner.enqueue(job, spec());
    const Assignment batch = next_batch();
    complete(batch);
    EXPECT_EQ(next_outcome(), Outcome::done);
    EXPECT_TRUE(planner.batches().claim(batch.batch, Hold::secured).won.empty());
    planner.batches().finish(batch.batch, true, now);
    planner.recovery().give_back(batch.batch, now);
    EXPECT_TRUE(dispatch().assignments.empty());
}

} // namespace
} // namespace clsched::plan
