#include "plan/placing/partition.hpp"

#include <gtest/gtest.h>

namespace test {
namespace {

using clsched::plan::DeviceId;
using clsched::plan::Partition;
using Lengths = std::vector<std::uint64_t>;

Lengths lengths(const Partition& partition) {
    Lengths result;
    for (const Partition::Share& share : partition.shares(120)) {
        result.push_back(share.end - share.begin);
    }
    return result;
}

/// In units a second.
void run_steps(Partition& partition, const std::vector<double>& speeds) {
    for (int step = 0; step < 40; ++step) {
        partition.review(120);
        for (const Partition::Share& share : partition.shares(120)) {
            const auto units = static_cast<double>(share.end - share.begin);
            const double time = units / speeds[index(share.device)];
            partition.record(share.device, {units, time, time});
        }
    }
}

TEST(Partition, BoundariesFollowAChangeOfSpeedButNotNoise) {
    Partition partition({{DeviceId{0}, 10}, {DeviceId{1}, 10}});
    run_steps(partition, {1000, 1040});
    EXPECT_EQ(lengths(partition), (Lengths{60, 60}));
    run_steps(partition, {1000, 3000});
    EXPECT_NEAR(static_cast<double>(lengths(partition)[0]), 30, 1);
}

TEST(Partition, ADeviceThatAddsLessThanItsExchangesCostIsLeftOut) {
    EXPECT_EQ(lengths(Partition({{DeviceId{0}, 1, true}, {DeviceId{1}, 10}})), Lengths{120});
    EXPECT_EQ(lengths(Partition({{DeviceId{0}, 2}, {DeviceId{1}, 10}})), (Lengths{20, 100}));
    EXPECT_EQ(lengths(Partition({{DeviceId{0}, 5000}, {DeviceId{1}, 5000}})), Lengths{120});
}

} // namespace
} // namespace test
