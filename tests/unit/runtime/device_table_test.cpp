#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

using DeviceStates = WithCore;

TEST_F(DeviceStates, PausesDoubleUntilADeviceHasProvedItself) {
    DeviceState& state = core.devices[first_gpu];
    core.devices.schedule_trial(first_gpu, 100);
    core.devices.schedule_trial(first_gpu, 100);
    EXPECT_EQ(state.trial_at, 100 + (2 * tuning::first_pause));
    state.batches_since_failure = tuning::batches_that_redeem;
    core.devices.schedule_trial(first_gpu, 100);
    EXPECT_EQ(state.trial_at, 100 + tuning::first_pause);
}

TEST_F(DeviceStates, AWorkerThatCannotStartCountsAsAFailedTrial) {
    core.devices.give_up(first_gpu, 0);
    EXPECT_TRUE(worker(first_gpu).stopped);
    can_start_workers = false;
    core.devices.hurry_trials({first_gpu});
    EXPECT_EQ(core.devices[first_gpu].stage, DeviceState::Stage::retired);
    EXPECT_NE(core.devices[first_gpu].trial_at, plan::never);
    can_start_workers = true;
    core.devices.hurry_trials({first_gpu});
    EXPECT_EQ(core.devices[first_gpu].stage, DeviceState::Stage::on_trial);
    EXPECT_EQ(core.devices[first_gpu].generation, 1U);
}

} // namespace
} // namespace clsched::runtime
