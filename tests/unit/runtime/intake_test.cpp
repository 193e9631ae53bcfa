#include "core_fixture.hpp"
#include "runtime/intake.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

struct Intakes : WithCore {
    /// Null if it is refused.
    Job offer() {
        Submission submission = prepare(add(1, inout(numbers)));
        const Job job = submission.job;
        return intake.offer(submission, *scheduler->host) ? job : nullptr;
    }

    Intake intake;
};

TEST_F(Intakes, OneThreadIsAskedForAfterSubmissionsInQuickSuccession) {
    double now = 1;
    const auto requests = [&](double gap) {
        int made = 0;
        for (int i = 0; i < 50; ++i) {
            made += intake.note_submission(now += gap) ? 1 : 0;
        }
        return made;
    };
    EXPECT_EQ(requests(1e-3), 0);
    EXPECT_EQ(requests(1e-6), 1);
    intake.close(core.jobs);
    EXPECT_EQ(requests(1e-6), 1);
}

TEST_F(Intakes, JobsCountAtOnceAndEnterInOrder) {
    EXPECT_FALSE(offer());
    intake.open();
    const std::array jobs{offer(), offer(), offer()};
    EXPECT_EQ(scheduler->host->outstanding(), 3U);
    intake.drain(core.jobs, 2);
    EXPECT_NE(core.jobs.find(jobs[1]->id()), nullptr);
    EXPECT_EQ(core.jobs.find(jobs[2]->id()), nullptr);

    intake.close(core.jobs);
    EXPECT_TRUE(intake.empty());
    EXPECT_EQ(core.jobs.size(), 3U);
    EXPECT_FALSE(offer());
    core.jobs.cancel_all();
    finish();
    EXPECT_EQ(scheduler->host->outstanding(), 0U);
}

} // namespace
} // namespace clsched::runtime
