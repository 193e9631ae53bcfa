#include "device/execution/pipeline.hpp"
#include "fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::device {
namespace {

using Pipelines = OnADevice;

TEST_F(Pipelines, BatchesRunUntilAFaultWhichIsReportedOnce) {
    test::Numbers x = test::counting(64);
    const auto batch = batch_of(64, advance(1, inout(x)), {{0, 64}});
    std::atomic<double> progress = 0;
    Pipeline pipeline(context, settings(), news, resources.waker, progress);
    pipeline.resources().programs = resources.programs;
    const auto runs_dry = [&] { return pipeline.pump() == plan::never && pipeline.empty(); };
    pipeline.add(batch);
    EXPECT_TRUE(test::eventually(runs_dry));
    EXPECT_GT(progress, 0);

    pipeline.add(batch);
    for (const char* reason : {"the first fault", "the second"}) {
        Fault fault;
        fault.reason = reason;
        pipeline.fail(fault);
    }
    EXPECT_TRUE(test::eventually(runs_dry));
    EXPECT_EQ(news->lines, (Lines{"delivered", "the first fault"}));
    EXPECT_TRUE(test::follows(x, [](std::size_t i) { return (3 * i) + 1; }));
}

} // namespace
} // namespace clsched::device
