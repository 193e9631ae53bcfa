#include "plan/placing/partition.hpp"

#include <gtest/gtest.h>

namespace test {
namespace {

using clsched::plan::DeviceId;
using clsched::plan::Partition;
using Lengths = std::vector<std::uint64_t>;

constexpr Partition::Costs no_traffic{.alone = 0.1};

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
    Partition partition({{DeviceId{0}, 10}, {DeviceId{1}, 10}}, no_traffic);
    run_steps(partition, {1000, 1040});
    EXPECT_EQ(lengths(partition), (Lengths{60, 60}));
    run_steps(partition, {1000, 3000});
    EXPECT_NEAR(static_cast<double>(lengths(partition)[0]), 30, 1);
}

TEST(Partition, ADeviceThatAddsLessThanItsExchangesCostIsLeftOut) {
    EXPECT_EQ(lengths(Partition({{DeviceId{0}, 1, true}, {DeviceId{1}, 10}}, no_traffic)),
              Lengths{120});
    EXPECT_EQ(lengths(Partition({{DeviceId{0}, 2}, {DeviceId{1}, 10}}, no_traffic)),
              (Lengths{20, 100}));
    EXPECT_EQ(lengths(Partition({{DeviceId{0}, 5000}, {DeviceId{1}, 5000}}, no_traffic)),
              Lengths{120});
}

TEST(Partition, SharingStopsAndResumesOnceThatPaysForMovingTheData) {
    const Partition::Costs gathering{.alone = 0.1, .gathered = 0.1, .data = 0.1};
    Partition partition({{DeviceId{0}, 10}, {DeviceId{1}, 10}}, gathering);
    EXPECT_EQ(lengths(partition), Lengths{120});
    const auto jobs_until_it_changes = [&](const Partition::Costs& costs) {
        const Lengths before = lengths(partition);
        int jobs = 0;
        for (; jobs < 100 && lengths(partition) == before; ++jobs) {
            partition.weigh(costs);
        }
        return jobs;
    };
    // Each gains or loses about half of `alone`, and there and back costs twice `data`.
    EXPECT_EQ(jobs_until_it_changes({.alone = 0.1, .data = 0.1}), 5);
    EXPECT_EQ(lengths(partition), (Lengths{60, 60}));
    EXPECT_EQ(jobs_until_it_changes(gathering), 4);
    EXPECT_EQ(jobs_until_it_changes(gathering), 100);
}

} // namespace
} // namespace test
