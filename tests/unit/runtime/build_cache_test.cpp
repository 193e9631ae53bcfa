#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

using Builds = WithCore;

TEST_F(Builds, EachDeviceIsAskedOnceAndOnlyIfAJobMayRunThere) {
    submit(add(1, inout(numbers)));
    submit(Program(add_source).kernel("add")(2, inout(numbers)).then(add(3, inout(numbers))));
    EXPECT_EQ(worker(first_gpu).builds.size(), 1U);
    EXPECT_TRUE(worker(second_gpu).builds.empty());
}

TEST_F(Builds, AJobFailsOnlyWhenItsLastDeviceHas) {
    const Job job = submit(add(1, inout(numbers)), "gpu");
    build_on(first_gpu, {true, {}, "a typo"});
    EXPECT_EQ(job->status(), JobStatus::queued);
    build_on(second_gpu, {true, {}, "a typo"});
    EXPECT_TRUE(test::throws([&] { job->wait(); }, errc::build_failed, {"a typo", "the same"}));
}

TEST_F(Builds, OneThatFailedForAShortageIsAskedForAgain) {
    const Job job = submit(add(1, out(numbers)));
    build_on(first_gpu, {true, {}, "no memory", true});
    EXPECT_EQ(job->status(), JobStatus::failed);
    EXPECT_EQ(start(add(1, out(numbers)))->status(), JobStatus::running);
}

TEST_F(Builds, AShortageFromBeforeAJobCameDoesNotFailIt) {
    submit(add(1, out(numbers)));
    const Job later = submit(add(2, out(numbers)));
    build_on(first_gpu, {true, {}, "no memory", true});
    EXPECT_EQ(later->status(), JobStatus::queued);
    EXPECT_EQ(worker(first_gpu).builds.size(), 1U);
    build_on(first_gpu, {true, {}, "no memory", true});
    EXPECT_TRUE(test::throws([&] { later->wait(); }, errc::out_of_memory, {"no memory"}));
}

TEST_F(Builds, AJobThatWaitsForABuildEndsWithItsOnlyDevice) {
    const Job job = submit(add(1, out(numbers)));
    retire(first_gpu);
    EXPECT_TRUE(test::throws([&] { job->wait(); }, errc::device_failed, {"it caught fire"}));
}

} // namespace
} // namespace clsched::runtime
