#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

using Costs = TwoDevices;

TEST_F(Costs, JobsOfOneSizeShareALaneAndOthersDoNot) {
    CostModel& costs = planner.costs();
    EXPECT_EQ(&costs.lane_for(spec(600)), &costs.lane_for(spec(700)));
    EXPECT_NE(costs.lane_for(spec(600)).profile, costs.lane_for(spec(600'000)).profile);
}

TEST_F(Costs, ASpeedIsLearntFromABatchAndDiesWithItsDevice) {
    planner.enqueue(job, spec());
    const Assignment batch = next_batch();
    now += 0.5;
    complete(batch);
    const Profile& profile = *planner.costs().lane_for(spec()).profile;
    EXPECT_NEAR(profile.devices[batch.device].speed.time_for(1), 0.5, 1e-9);
    planner.costs().forget(batch.device);
    EXPECT_FALSE(profile.devices[batch.device].speed.measured());
}

TEST_F(Costs, ASequenceIsHopelessOnlyIfNoDeviceMayBuildIt) {
    planner.costs().set_build(kernel, gpu0, Build::failed);
    planner.costs().set_build(kernel, gpu1, Build::pending);
    EXPECT_FALSE(planner.costs().is_hopeless(kernel, {gpu0, gpu1}));
    EXPECT_TRUE(planner.costs().is_hopeless(kernel, {gpu0}));
}

} // namespace
} // namespace clsched::plan
