// Chains of jobs over buffers. Times here are simulated, and so exactly repeatable.

#include "simulation.hpp"
#include "sweep.hpp"

#include <gtest/gtest.h>

#include <random>

namespace test {
namespace {

struct Placement : testing::Test {
    static constexpr double items = 1U << 18U;
    static constexpr clsched::plan::Shape whole{.items_per_unit = items};
    static constexpr clsched::plan::Shape split{.units = 1024, .items_per_unit = items / 1024};
    /// A job takes 4 ms on it, and the job's data 3 ms each way.
    static constexpr sim::Device gpu{.items_per_second = items / 4e-3,
                                     .link_items_per_second = items / 3e-3};

    static std::vector<sim::Device> with_hiccup(std::size_t batch, double length) {
        std::vector<sim::Device> devices(2, gpu);
        devices[1].spike_at = batch;
        devices[1].spike = length;
        return devices;
    }

    /// Adds chains of 1,000 jobs, each of which would take one such GPU 4 s, and runs them.
    static double time_for(sim::Simulation& simulation, int chains, clsched::plan::Shape shape) {
        for (int i = 0; i < chains; ++i) {
            simulation.add_chain(shape, 1000);
        }
        return simulation.run();
    }
};

TEST_F(Placement, OneSlowBatchDoesNotKeepAGpuIdle) {
    for (const std::size_t batch : {1U, 2U, 3U, 10U}) {
        for (const double length : {0.005, 0.05}) {
            for (const clsched::plan::Shape& shape : {whole, split}) {
                sim::Simulation simulation(with_hiccup(batch, length));
                EXPECT_LT(time_for(simulation, 2, shape), 4.4)
                    << "batch " << batch << ", " << length << " s, " << shape.units << " units";
            }
        }
    }
}

TEST_F(Placement, AGpuThatWasSlowForLongIsUsedAgain) {
    // For the first second it is sixty times slower, as if another process had it.
    sim::Device busy = gpu;
    busy.items_per_second /= 60;
    busy.slows_at = 1;
    busy.slowdown = 1.0 / 60;
    sim::Simulation simulation({gpu, busy});
    simulation.add_chain(split, 5000);
    EXPECT_LT(simulation.run(), 15) << "of 20 s on one GPU";
}

TEST_F(Placement, GpusThatWereSlowAtFirstGetTheirShareOfABacklog) {
    sim::Device busy = gpu;
    busy.items_per_second /= 17;
    busy.slows_at = 0.5;
    busy.slowdown = 1.0 / 17;
    std::vector<sim::Device> devices(8, busy);
    devices[0] = gpu;
    sim::Simulation simulation(devices);
    for (int i = 0; i < 400; ++i) {
        simulation.add_chain(whole, 10);
    }
    EXPECT_LT(simulation.run(), 3.5) << "of 16 s on one GPU";
}

TEST_F(Placement, BriefTasksLeaveACpuForAGpuThatWasColdWhenItWasMeasured) {
    const sim::Device cpu{.items_per_second = items / 60e-6, .latency = 0, .on_host_cores = true};
    const sim::Device cold{
        .items_per_second = items / 2e-3, .latency = 0, .slows_at = 0.02, .slowdown = 1.0 / 400};
    for (const clsched::plan::Shape& shape : {whole, split}) {
        sim::Simulation simulation({cpu, cold});
        simulation.add_chain(shape, 50'000);
        EXPECT_LT(simulation.run(), 1.2) << "of 3 s on the CPU; " << shape.units << " units";
    }
}

TEST_F(Placement, SeveralDevicesSettleNoSlowerThanTheBestOne) {
    for (const sim::Pattern pattern : {sim::Pattern::stencil, sim::Pattern::gather}) {
        const sim::Extremes found = sim::sweep(pattern, 2, 1000);
        EXPECT_LT(found.worst, 1.05) << sim::name_of(pattern) << ": " << found.worst_case;
        EXPECT_LT(found.best, 0.7) << sim::name_of(pattern);
    }
}

TEST_F(Placement, AGpuThatReallyIsSlowCostsLittle) {
    for (const double times : {2.0, 5.0, 50.0}) {
        for (const clsched::plan::Shape& shape : {whole, split}) {
            sim::Device slow = gpu;
            slow.items_per_second /= times;
            sim::Simulation simulation({gpu, slow});
            simulation.add_chain(shape, 5000);
            EXPECT_LT(simulation.run(), 20 * 1.04) << times << ", " << shape.units << " units";
        }
    }
}

TEST_F(Placement, AnIdleGpuTakesOverAChainThoughNoOneTaskPaysForTheJourney) {
    sim::Device distant = gpu;
    distant.link_items_per_second /= 10;
    sim::Simulation simulation({distant, distant});
    EXPECT_LT(time_for(simulation, 3, whole), 6.4) << "of 8 s if two stayed together";
}

TEST_F(Placement, UnevenTimesDoNotMakeChainsWander) {
    for (unsigned seed = 0; seed < 4; ++seed) {
        std::mt19937 random(seed);
        sim::Simulation simulation({gpu, gpu});
        simulation.cost = [&](double, double) { return random() % 50 == 0 ? 5.0 : 0.92; };
        EXPECT_LT(time_for(simulation, 2, whole), 4.5) << "seed " << seed;
        EXPECT_LE(simulation.tallies[0].items_uploaded, 10 * items) << "seed " << seed;
    }
}

TEST_F(Placement, IndependentChainsRunOnDifferentDevicesAndStayThere) {
    sim::Simulation simulation({gpu, gpu});
    EXPECT_LT(time_for(simulation, 2, whole), 4.1);
    EXPECT_LE(simulation.tallies[0].items_uploaded + simulation.tallies[1].items_uploaded,
              4 * items);
}

TEST_F(Placement, ARepeatedStencilKeepsItsPartitionAndExchangesOnlyHalos) {
    sim::Device slow = gpu;
    slow.items_per_second /= 2;
    sim::Simulation simulation({slow, gpu});
    clsched::plan::Shape stencil = split;
    stencil.halo_units = 1;
    simulation.add_chain(stencil, 1000);
    simulation.run(sim::never, 200);
    const std::vector<sim::Tally> before = simulation.tallies;
    simulation.run();
    for (std::size_t i = 0; i < 2; ++i) {
        const sim::Tally& after = simulation.tallies[i];
        EXPECT_NEAR((after.items - before[i].items) / (800 * items), i == 0 ? 1.0 / 3 : 2.0 / 3,
                    0.02);
        EXPECT_NEAR((after.items_uploaded - before[i].items_uploaded) / stencil.items_per_unit, 800,
                    5);
    }
}

} // namespace
} // namespace test
