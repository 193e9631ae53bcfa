#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

using SentBatches = WithCore;

TEST_F(SentBatches, ABatchThatIsTakenBackIsShutOutAndWinsNothing) {
    const Job job = start(add(1, inout(numbers)), "gpu");
    const plan::DeviceId lost = worker(first_gpu).batches.empty() ? second_gpu : first_gpu;
    const std::shared_ptr<device::Batch> late = worker(lost).batches.at(0);
    retire(lost);
    EXPECT_TRUE(late->attempts.front().stale());
    complete_on(lost);
    EXPECT_FALSE(late->attempts.front().won);
    EXPECT_EQ(job->status(), JobStatus::running);
    complete_on(lost == first_gpu ? second_gpu : first_gpu);
    EXPECT_EQ(job->status(), JobStatus::done);
    EXPECT_EQ(job->report().devices[plan::index(lost)].failures, 1U);
}

TEST_F(SentBatches, ASecuredBatchIsCommittedAfterItsDeviceIsLost) {
    const Job job = start(add(1, inout(numbers)));
    core.batches.claim(*worker(first_gpu).batches.at(0), plan::Hold::secured);
    retire(first_gpu);
    complete_on(first_gpu);
    EXPECT_EQ(job->status(), JobStatus::done);
    EXPECT_EQ(core.devices[first_gpu].load, 0U);
}

TEST_F(SentBatches, ARefusalsReasonReachesTheJobsError) {
    const Job job = start(add(1, inout(numbers)));
    const device::Refusal refusal{errc::out_of_memory, "it is too large"};
    core.batches.give_back(*worker(first_gpu).batches.at(0), 0, &refusal);
    finish();
    EXPECT_TRUE(test::throws([&] { job->wait(); }, errc::out_of_memory, {"it is too large"}));
}

} // namespace
} // namespace clsched::runtime
