#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

using JobRecords = WithCore;
using Stage = JobRecord::Stage;

TEST_F(JobRecords, AFirstCallGoesThroughEveryStageAndARepeatNeedsOneTransaction) {
    const Job first = submit(add(1, inout(numbers)));
    EXPECT_EQ(first->stage, Stage::building);
    build_on(first_gpu);
    EXPECT_EQ(first->stage, Stage::binding);
    bind_pending();
    EXPECT_EQ(first->stage, Stage::planned);

    const Job second = submit(add(2, inout(numbers)));
    EXPECT_EQ(second->stage, Stage::bound);
    EXPECT_TRUE(bindings.empty());
    complete_on(first_gpu);
    EXPECT_EQ(first->status(), JobStatus::done);
    EXPECT_EQ(second->stage, Stage::planned);
}

TEST_F(JobRecords, ACancelWaitsForAThreadThatIsReadingTheSteps) {
    const Job job = submit(add(1, inout(numbers)));
    build_on(first_gpu);
    core.jobs.cancel(job->id());
    finish();
    EXPECT_EQ(job->status(), JobStatus::queued);
    bind_pending();
    EXPECT_EQ(job->status(), JobStatus::cancelled);
    EXPECT_TRUE(worker(first_gpu).batches.empty());
}

TEST_F(JobRecords, ACancelDuringABuildEndsTheJobAtOnce) {
    const Job job = submit(add(1, inout(numbers)));
    core.jobs.cancel_all();
    EXPECT_EQ(job->status(), JobStatus::cancelled);
    build_on(first_gpu);
    EXPECT_FALSE(core.jobs.any_building());
    EXPECT_TRUE(bindings.empty());
}

TEST_F(JobRecords, AMistakeFailsItsJobAndThatJobsReader) {
    const Job mistaken = submit(add(inout(numbers)));
    const Job reader = start(add(1, inout(numbers)));
    EXPECT_TRUE(test::throws([&] { reader->wait(); }, errc::data_lost));
    EXPECT_TRUE(test::throws([&] { mistaken->wait(); }, errc::invalid_argument, {"add"}));
}

} // namespace
} // namespace clsched::runtime
