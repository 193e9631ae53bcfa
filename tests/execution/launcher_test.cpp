#include "device/execution/launcher.hpp"
#include "fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::device {
namespace {

using Launching = OnADevice;

TEST_F(Launching, AProgramIsKeptOnceFoundAndRefusedIfItHasGone) {
    test::Numbers x(64);
    const auto batch = batch_of(64, advance(1, inout(x)), {{0, 64}});
    Launcher early(*batch, resources);
    EXPECT_TRUE(early.find_kernels().rebase.at(0));
    resources.programs.clear();
    EXPECT_EQ(early.kernel_for(batch->attempts[0].task().steps[0]).signature->name, "advance");
    Launcher late(*batch, resources);
    EXPECT_THROW(late.find_kernels(), Refused);
}

TEST_F(Launching, ABatchIsItsQueuesLoadUntilItIsConfirmed) {
    test::Numbers x(128);
    const auto batch = batch_of(Range{128}.local(64), advance(1, inout(x)), {{0, 64}, {64, 128}});
    Launcher launcher(*batch, resources);
    const Layout layout(*batch, context->properties(), launcher.find_kernels());
    const Lease lease = resources.memory.lease(layout.slots, limit).value_or(Lease{});
    launcher.begin(layout, lease, nullptr);
    EXPECT_TRUE(launcher.advance(false));
    EXPECT_EQ(batch->touched, 2U);
    EXPECT_EQ(resources.queues.first_exec().load, 1U);
    EXPECT_TRUE(test::eventually([&] { return !launcher.poll() && launcher.events().done(); }));
    launcher.confirm();
    EXPECT_EQ(resources.queues.first_exec().load, 0U);
}

} // namespace
} // namespace clsched::device
