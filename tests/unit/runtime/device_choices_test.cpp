#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

using Choices = WithCore;

TEST_F(Choices, AFilterLeavesDevicesAndPerhapsTheHost) {
    DeviceChoices choices(*configuration, core.planner.costs());
    const work::Phases either{{{}, work::Phase::Place::either}};
    EXPECT_EQ(*choices.choose("1", either).with_host, plan::DeviceSet{second_gpu});
    EXPECT_EQ(choices.choose("", either).with_host->size(), 2 + Host::step_threads());
    EXPECT_TRUE(test::throws([&] { choices.choose("7", either); }, errc::no_device));
}

TEST_F(Choices, AKernelWithNoTwinIsRefusedOnTheHostAndLeavesNoTrace) {
    EXPECT_TRUE(
        test::throws([&] { submit(add(1, out(numbers)), "host"); }, errc::no_device, {"no twin"}));
    EXPECT_EQ(core.jobs.size(), 0U);
}

} // namespace
} // namespace clsched::runtime
