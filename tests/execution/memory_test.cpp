#include "fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::device {
namespace {

using Leases = OnADevice;

TEST_F(Leases, ABufferIsReusedOnceItsLeaseHasEnded) {
    const std::array slots{Slot{.bytes = mib}};
    std::optional<Lease> first = resources.memory.lease(slots, limit);
    const std::uint64_t one = resources.memory.allocated();
    first.reset();
    first = resources.memory.lease(slots, limit);
    EXPECT_EQ(resources.memory.allocated(), one);
    const std::optional<Lease> second = resources.memory.lease(slots, limit);
    EXPECT_EQ(resources.memory.allocated(), 2 * one);
}

TEST_F(Leases, OnlyABatchThatIsAloneMayPassTheBudget) {
    const std::array slots{Slot{.bytes = mib}};
    std::optional<Lease> first = resources.memory.lease(slots, mib / 2);
    EXPECT_EQ(resources.memory.allocated(), mib);
    EXPECT_FALSE(resources.memory.lease(slots, mib / 2).has_value());
    first.reset();
    EXPECT_TRUE(resources.memory.lease(slots, mib / 2).has_value());
}

TEST_F(Leases, BuffersThatAreInTheWayAreLeftToThePlanner) {
    resources.memory.allocate_resident({}, limit - mib);
    const std::array slots{Slot{.bytes = 2 * mib}};
    EXPECT_THROW(resources.memory.lease(slots, limit), Crowded);
}

} // namespace
} // namespace clsched::device
