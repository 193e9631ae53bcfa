#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

struct Recovering : TwoDevices {
    Assignment start(unsigned retries = 5) {
        planner.enqueue(job, spec(1, retries));
        return next_batch();
    }
};

TEST_F(Recovering, ALostDevicesChunkRunsOnAnother) {
    const Assignment first = start();
    lose_at(first, true);
    const Assignment second = next_batch();
    EXPECT_NE(second.device, first.device);
    complete(second);
    EXPECT_EQ(next_outcome(), Outcome::done);
}

TEST_F(Recovering, AChunkThatFaultsTwiceIsTheKernelsFault) {
    const Assignment first = start();
    lose_at(first, true);
    const Assignment second = next_batch();
    rejoin(first.device);
    lose_at(second, true);
    EXPECT_EQ(next_outcome(), Outcome::faulty_kernel);
}

TEST_F(Recovering, AFailureUsesARetryAndGivingBackDoesNot) {
    planner.recovery().give_back(start(0).batch, now);
    lose_at(next_batch(), false);
    EXPECT_EQ(next_outcome(), Outcome::out_of_retries);
}

TEST_F(Recovering, AFaultThatCannotBePinnedOnOneJobFailsNoneButASecondOneDoes) {
    const Assignment first = start(0);
    planner.recovery().lose(first.device, Health::down, {AttemptId{first.batch, 0}, true, true},
                            nullptr);
    lose_at(next_batch(), true);
    EXPECT_EQ(next_outcome(), Outcome::faulty_kernel);
}

TEST_F(Recovering, TheFailureOfASpeculativeCopyUsesNoRetry) {
    measure_both();
    const Assignment original = start(0);
    now += 1;
    lose_at(next_batch(), false);
    EXPECT_TRUE(dispatch().endings.empty());
    complete(original);
    EXPECT_EQ(next_outcome(), Outcome::done);
}

TEST_F(Recovering, SecuredResultsOutliveTheirDevice) {
    const Assignment batch = start();
    planner.batches().claim(batch.batch, Hold::secured);
    lose_at(batch, false);
    EXPECT_TRUE(dispatch().assignments.empty());
    complete(batch);
    EXPECT_EQ(next_outcome(), Outcome::done);
}

TEST_F(Recovering, AFragileHoldLosesTheDataEvenOfACancelledJob) {
    const Assignment batch = start();
    planner.batches().claim(batch.batch, Hold::fragile);
    planner.jobs().stop(job);
    lose_at(batch, false);
    EXPECT_EQ(next_outcome(), Outcome::data_lost);
}

TEST_F(Recovering, AJobThatEveryDeviceRejectsHasNone) {
    const auto reject = [&](const Assignment& batch) {
        planner.recovery().reject({batch.batch, 0});
        planner.recovery().give_back(batch.batch, now);
        return batch.device;
    };
    const DeviceId first = reject(start());
    EXPECT_NE(reject(next_batch()), first);
    EXPECT_EQ(next_outcome(), Outcome::no_device);
}

} // namespace
} // namespace clsched::plan
