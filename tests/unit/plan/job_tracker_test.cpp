#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

using JobTracking = TwoDevices;

TEST_F(JobTracking, AJobOfNoUnitsIsDoneAtOnce) {
    planner.enqueue(job, spec(0));
    EXPECT_EQ(next_outcome(), Outcome::done);
}

TEST_F(JobTracking, AStoppedJobEndsAtOnceUnlessAChunkIsClaimed) {
    planner.enqueue(job, spec());
    const Assignment unclaimed = next_batch();
    planner.jobs().stop(job);
    EXPECT_EQ(next_outcome(), Outcome::stopped);
    EXPECT_FALSE(planner.batches().claim(unclaimed.batch, Hold::secured).won.at(0));

    planner.enqueue(JobId{2}, spec(1000));
    const Assignment claimed = next_batch();
    planner.batches().claim(claimed.batch, Hold::secured);
    planner.jobs().stop(JobId{2});
    EXPECT_TRUE(dispatch().endings.empty());
    complete(claimed);
    EXPECT_EQ(next_outcome(), Outcome::stopped);
}

TEST_F(JobTracking, AJobWaitsForARecoveringDeviceButNotForALostOne) {
    planner.devices().set_health(gpu0, Health::down);
    planner.devices().set_health(gpu1, Health::recovering);
    planner.enqueue(job, spec());
    EXPECT_TRUE(dispatch().endings.empty());
    planner.devices().set_health(gpu1, Health::down);
    EXPECT_EQ(next_outcome(), Outcome::no_device);
}

} // namespace
} // namespace clsched::plan
