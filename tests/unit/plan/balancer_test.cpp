// Times here are simulated, and so exactly repeatable.

#include "simulation.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace test {
namespace {

using clsched::plan::Shape;
using sim::Simulation;

constexpr double base_speed = 1e6;

std::vector<sim::Device> with_speeds(std::initializer_list<double> speeds) {
    std::vector<sim::Device> devices;
    for (const double speed : speeds) {
        devices.push_back({.items_per_second = speed * base_speed});
    }
    return devices;
}

/// A job that takes `seconds` on devices whose speeds add up to `speed`.
Shape lasting(double seconds, double speed) {
    return {.units = static_cast<std::uint64_t>(seconds * speed * base_speed / 16),
            .items_per_unit = 16};
}

double efficiency(Simulation& simulation, double speed, double ideal = 2) {
    simulation.add(lasting(2, speed));
    return ideal / simulation.run();
}

TEST(Balance, UnequalDevicesFinishTogether) {
    Simulation simulation(with_speeds({1, 2, 3, 4, 6, 8, 12, 16}));
    EXPECT_GT(efficiency(simulation, 52), 0.995);
}

TEST(Balance, ADeviceWithSlowKernelsOrASlowLinkStillHelps) {
    Simulation kernels(with_speeds({1, 1, 0.02}));
    EXPECT_GT(efficiency(kernels, 2.02), 0.995);
    std::vector<sim::Device> devices = with_speeds({1, 1, 1});
    devices[2].link_items_per_second = 0.02 * base_speed;
    Simulation link(devices);
    EXPECT_GT(efficiency(link, 2.02), 0.995);
}

TEST(Balance, ADeviceThatSlowsDownIsFollowed) {
    std::vector<sim::Device> devices = with_speeds({1, 1, 1, 1});
    devices[0].slows_at = 1;
    devices[0].slowdown = 4;
    Simulation simulation(devices);
    EXPECT_GT(efficiency(simulation, (4 + 3.25) / 2), 0.995);
}

TEST(Balance, CostMayRiseAHundredfoldAlongTheRange) {
    Simulation simulation(with_speeds({1, 1, 1, 1}));
    const auto units = static_cast<double>(lasting(2, 4).units);
    simulation.cost = [&](double begin, double end) {
        return (end - begin) * (1 + (99 * (begin + end) / 2 / units)) / 50.5;
    };
    EXPECT_GT(efficiency(simulation, 4), 0.995);
}

TEST(Balance, ADistantDeviceGetsChunksThatHideItsLatency) {
    std::vector<sim::Device> devices = with_speeds({1, 1});
    devices[1].latency = 5e-3;
    Simulation simulation(devices);
    EXPECT_GT(efficiency(simulation, 2), 0.9);
    EXPECT_LT(simulation.tallies[1].batches, 120U);
}

TEST(Balance, ADeviceThatPausesAfterEachChunkGetsLongerOnes) {
    const sim::Device distant{.latency = 2e-3};
    sim::Device pausing = distant;
    pausing.pauses_between_chunks = true;
    Simulation simulation({distant, pausing});
    EXPECT_GT(efficiency(simulation, 2), 0.9);
    EXPECT_GT(simulation.tallies[1].longest_kernel, 3 * simulation.tallies[0].longest_kernel);
}

/// The uploads leave an efficiency of 0.96 to a job of 2 s.
std::vector<sim::Device> with_slow_sharing(std::initializer_list<double> speeds) {
    std::vector<sim::Device> devices = with_speeds(speeds);
    for (sim::Device& device : devices) {
        device.shared_upload = 80e-3;
        device.shared_search = 3e-3;
    }
    return devices;
}

Shape sharing(Shape shape) {
    shape.shared_bytes = 4 << 20;
    return shape;
}

TEST(Balance, SharedArraysAreUploadedSideBySideAndSeldomSearched) {
    Simulation simulation(with_slow_sharing({1, 1, 2, 4}));
    for (int job = 0; job < 2; ++job) {
        simulation.add(sharing(lasting(2, 8)));
        EXPECT_GT(2 / simulation.run(), 0.9);
    }
}

TEST(Balance, LongChunksOverSharedArraysStillFollowARisingCostOrASlowdown) {
    std::vector<sim::Device> devices = with_slow_sharing({1, 1, 1, 1});
    Simulation rising(devices);
    const auto units = static_cast<double>(lasting(2, 4).units);
    rising.cost = [&](double begin, double end) {
        return (end - begin) * (1 + (99 * (begin + end) / 2 / units)) / 50.5;
    };
    rising.add(sharing(lasting(2, 4)));
    EXPECT_GT(2 / rising.run(), 0.88);

    devices[0].slows_at = 1;
    devices[0].slowdown = 4;
    Simulation slowing(devices);
    slowing.add(sharing(lasting(2, (4 + 3.25) / 2)));
    EXPECT_GT(2 / slowing.run(), 0.83);
}

TEST(Balance, AJobThatIsBrieferThanItsSharedArraysUploadStaysOnOneDevice) {
    std::vector<sim::Device> devices = with_speeds({1, 1});
    devices[0].shared_upload = devices[1].shared_upload = 0.8e-3;
    Simulation simulation(devices);
    simulation.add(sharing(lasting(0.5e-3, 1)));
    simulation.run();
    EXPECT_EQ(simulation.tallies[1].batches, 0U);
}

TEST(Balance, NoChunkIsLeftForADeviceThatWillNotFetchTheSharedArrays) {
    for (unsigned seed = 0; seed < 40; ++seed) {
        std::minstd_rand random(seed);
        std::vector<sim::Device> devices = with_speeds({1, 1.0 + (seed % 8)});
        devices[0].latency = 1e-4 * (seed % 5);
        Simulation simulation(devices);
        for (int job = 0; job < 40; ++job) {
            const Shape shape{.units = 2 + (random() % 30), .items_per_unit = 16};
            simulation.add(sharing(shape));
            simulation.run();
        }
        EXPECT_EQ(simulation.ended.size(), 40U) << seed;
    }
}

TEST(Balance, WholeTasksGoToWhoeverFinishesThemInTime) {
    Simulation simulation(with_speeds({1, 1, 4, 16}));
    for (int i = 0; i < 1000; ++i) {
        simulation.add({.items_per_unit = 44'000});
    }
    EXPECT_GT(2 / simulation.run(), 0.99);
}

TEST(Balance, NoDeviceTakesASecondTaskWhileAnEqualOneHasNone) {
    Simulation simulation(with_speeds({1, 1, 1, 1}));
    for (int round = 1; round <= 5; ++round) {
        for (int i = 0; i < 4; ++i) {
            simulation.add({.items_per_unit = 1e5});
        }
        EXPECT_LT(simulation.run(), 0.101);
    }
}

TEST(Balance, SingleTasksSettleOnTheFastestDeviceAndFollowAChange) {
    std::vector<sim::Device> devices = with_speeds({1, 4, 2});
    devices[1].slows_at = 2;
    devices[1].slowdown = 8;
    Simulation simulation(devices);
    const auto one_task = [&] {
        simulation.add({.items_per_unit = 4e4});
        return simulation.run();
    };
    std::vector<double> times(400);
    std::ranges::generate(times, one_task);
    EXPECT_NEAR(times[20], 0.01, 1e-3);
    EXPECT_NEAR(*std::min_element(times.end() - 5, times.end()), 0.02, 1e-3);
    EXPECT_LT(std::accumulate(times.end() - 100, times.end(), 0.0), 2.2);
}

TEST(Balance, SpeedsAreRememberedFromJobToJob) {
    Simulation simulation(with_speeds({1, 16}));
    simulation.add(lasting(0.02, 17));
    simulation.run();
    const std::size_t first = simulation.tallies[0].batches;
    simulation.add(lasting(0.02, 17));
    EXPECT_GT(0.02 / simulation.run(), 0.98);
    EXPECT_LT(simulation.tallies[0].batches - first, first);
}

TEST(Balance, OtherArgumentsAreNotTrustedToCostTheSame) {
    Simulation simulation(with_speeds({1}));
    Shape shape = lasting(0.4e-3, 1);
    shape.units *= 64;
    shape.items_per_unit /= 64;
    for (int i = 0; i < 3; ++i) {
        simulation.add(shape);
        simulation.run();
    }
    simulation.cost = [](double begin, double end) { return 5000 * (end - begin); };
    shape.fingerprint = 1;
    simulation.add(shape);
    EXPECT_GT(simulation.run(), 1.9);
    EXPECT_LT(simulation.tallies[0].longest_kernel, 0.2);
}

TEST(Balance, ASpikeCostsOnlyItsOwnTime) {
    std::vector<sim::Device> devices = with_speeds({1, 1});
    devices[0].spike_at = 50;
    devices[0].spike = 0.2;
    Simulation simulation(devices);
    EXPECT_GT(efficiency(simulation, 2, 2.1), 0.995);
}

TEST(Balance, AStalledPieceIsDuplicatedAndCountedOnce) {
    std::vector<sim::Device> devices = with_speeds({1, 1});
    devices[0].spike_at = 50;
    devices[0].spike = 1000;
    Simulation simulation(devices);
    const Shape shape = lasting(1, 2);
    simulation.add(shape);
    EXPECT_LT(simulation.run(), 2);
    EXPECT_EQ(simulation.tallies[0].items + simulation.tallies[1].items,
              16.0 * static_cast<double>(shape.units));
}

TEST(Balance, ASlowCpuKeepsOutOfAJobThatFillsALink) {
    std::vector<sim::Device> devices = with_speeds({10'000, 100});
    devices[1].on_host_cores = true;
    for (const double traffic : {0.0, 4.0}) {
        Simulation simulation(devices);
        simulation.add(
            {.units = 1U << 24U, .items_per_unit = 256, .traffic_per_unit = 256 * traffic});
        simulation.run();
        const double share = simulation.tallies[1].items / simulation.tallies[0].items;
        EXPECT_EQ(share > 0.009, traffic == 0) << share;
    }
}

TEST(Balance, HigherPriorityGoesFirst) {
    Simulation simulation(with_speeds({1}));
    const auto low = simulation.add({.items_per_unit = 1e4}, -1);
    const auto normal = simulation.add({.items_per_unit = 1e4});
    const auto high = simulation.add({.items_per_unit = 1e4}, 1);
    simulation.run();
    EXPECT_EQ(simulation.ended, (std::vector{high, normal, low}));
}

TEST(Balance, AnUrgentTaskOvertakesALongJobWithinAFewChunks) {
    Simulation simulation(std::vector<sim::Device>(2));
    simulation.add({.units = 100'000, .items_per_unit = 100});
    simulation.run(1);
    simulation.add({.items_per_unit = 1000}, 1);
    EXPECT_LT(simulation.run(sim::never, 1), 0.04);
}

TEST(Balance, EqualPrioritiesShareTimeWhateverTheirChunks) {
    Simulation simulation(std::vector<sim::Device>(2));
    simulation.add({.units = 100'000, .items_per_unit = 100});
    simulation.run(1);
    // Half a second's work, in chunks that the cap on a transfer keeps to a tenth of the first's.
    const auto late =
        simulation.add({.units = 10'000, .items_per_unit = 100, .traffic_per_unit = 1.6e6});
    EXPECT_NEAR(simulation.run(sim::never, 1), 1, 0.15);
    EXPECT_EQ(simulation.ended.front(), late);
}

TEST(Balance, AFloodOfTasksDoesNotStarveASplitJob) {
    Simulation simulation(std::vector<sim::Device>(1));
    const auto split = simulation.add({.units = 1000, .items_per_unit = 100});
    for (std::size_t added = 0; added < 3000; ++added) {
        simulation.add({.items_per_unit = 1000});
        // Eight are always waiting or running.
        simulation.run(sim::never, added - std::min<std::size_t>(added, 8));
    }
    EXPECT_EQ(std::ranges::count(simulation.ended, split), 1);
}

TEST(Balance, SmallTasksShareBatches) {
    Simulation simulation(with_speeds({1000}));
    for (int i = 0; i < 6400; ++i) {
        simulation.add({.items_per_unit = 1024, .small = true});
    }
    simulation.run();
    EXPECT_LT(simulation.tallies[0].batches, 130U);
}

TEST(Balance, RandomMixesEndWithEveryItemDoneOnceAndNearTheIdeal) {
    std::mt19937 random(7);
    for (int round = 0; round < 40; ++round) {
        std::vector<sim::Device> devices(1 + (random() % 40));
        double speed = 0;
        for (sim::Device& device : devices) {
            device.items_per_second = base_speed * static_cast<double>(1U << (random() % 8));
            speed += device.items_per_second / base_speed;
        }
        Simulation simulation(devices);
        double items = 0;
        for (int job = 0; job < 8; ++job) {
            const Shape shape = job % 2 == 0 ? lasting(0.25, speed) : Shape{.items_per_unit = 1000};
            items += static_cast<double>(shape.units) * shape.items_per_unit;
            simulation.add(shape);
        }
        EXPECT_GT(1 / simulation.run(), 0.98) << round;
        for (const sim::Tally& tally : simulation.tallies) {
            items -= tally.items;
        }
        EXPECT_EQ(items, 0);
    }
}

} // namespace
} // namespace test
