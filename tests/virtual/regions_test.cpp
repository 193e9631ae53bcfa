// Planes, columns, shifts and ragged rows.

#include "kernels/regions.hpp"
#include "support/random_regions.hpp"
#include "virtual/fixture.hpp"

namespace test {
namespace {

using namespace clsched;

struct Regions : OnVirtualGpus {
    /// REGION_SEEDS=N runs more, from REGION_SEED on.
    void for_each_seed(unsigned count, const auto& body) {
        run_seeds("REGION", count, [&](unsigned /*seed*/, std::mt19937& random) {
            std::vector<Gpu> gpus(1 + (random() % 4));
            for (Gpu& gpu : gpus) {
                gpu.is_cpu = random() % 5 == 0;
                gpu.items_per_second = 5e4 * static_cast<double>(1 + (random() % 4));
            }
            start(gpus, {.exec_queues = 1 + static_cast<int>(random() % 2),
                         .memory_limit = random() % 2 == 0 ? 0U : 24U << 20U});
            body(random, Plain(RandomRegions::source));
        });
    }

    static std::uint64_t sum_of(std::size_t devices, auto field) {
        std::uint64_t sum = 0;
        for (std::size_t device = 0; device < devices; ++device) {
            sum += vgpu::statistics(device).*field;
        }
        return sum;
    }

    Kernel fold = Program{RandomRegions::source}.kernel("fold");
    Program regions{kernels::regions};
};

TEST_F(Regions, RandomOnesGiveTheResultOfOnePlainLaunch) {
    for_each_seed(3, [&](std::mt19937& random, const Plain& plain) {
        for (int i = 0; i < 25; ++i) {
            EXPECT_TRUE(RandomRegions(random, plain).run(*scheduler, fold)) << "call " << i;
        }
    });
}

TEST_F(Regions, RandomOnesGiveItOrAnErrorWhenDevicesFail) {
    std::size_t exact = 0;
    for_each_seed(3, [&](std::mt19937& random, const Plain& plain) {
        for (int i = 0; i < 12; ++i) {
            RandomRegions call(random, plain);
            const auto stage = static_cast<Stage>(random() % 3);
            const bool is_refused =
                random() % 2 == 0 || (call.indexes_by_data() && stage != Stage::download);
            vgpu::inject({.stage = stage,
                          .trouble = is_refused ? Trouble::refusal : Trouble::failure,
                          .after = random() % 10,
                          .error = random() % 2 == 0 ? -4 : -5,
                          .followers = static_cast<vgpu::Followers>(random() % 2)});
            try {
                EXPECT_TRUE(call.run(*scheduler, fold)) << "call " << i;
                ++exact;
            } catch (const Error& error) {
                EXPECT_TRUE(error.code() == errc::device_failed || error.code() == errc::data_lost)
                    << error.what();
            }
            vgpu::heal();
        }
    });
    EXPECT_GT(exact, 0U);
}

TEST_F(Regions, RandomOnesPassTheCheck) {
    std::mt19937 random(1);
    start({{}}, {.check = true});
    const Plain plain(RandomRegions::source);
    for (int i = 0; i < 12; ++i) {
        EXPECT_TRUE(RandomRegions(random, plain).run(*scheduler, fold)) << "call " << i;
    }
}

TEST_F(Regions, ATranspositionMovesEachByteOnceAndColumnsAsRectangles) {
    constexpr std::size_t width = 300;
    constexpr std::size_t height = 700;
    const Numbers x = counting(width * height);
    Numbers y(x.size());
    start({steady});
    scheduler
        ->parallel_for({width, height}, regions.kernel("transpose")(in(x), out(y).planes(width)))
        .wait();
    EXPECT_TRUE(follows(y, [](std::size_t i) { return (i % height * width) + (i / height); }));
    EXPECT_EQ(vgpu::statistics(0).bytes_down, 4 * y.size());
    EXPECT_GT(vgpu::statistics(0).rectangles, 1U);
    EXPECT_LT(vgpu::statistics(0).downloads, width);
}

TEST_F(Regions, ColumnsOfBuffersExchangeOnlyTheirHalos) {
    constexpr std::size_t side = 256;
    Scheduler& own = start({steady, steady});
    Numbers ideal = counting(side * side);
    auto now = own.buffer(ideal);
    auto next = own.buffer(ideal);
    const auto run_steps = [&](int count) {
        for (int step = 0; step < count; ++step) {
            own.parallel_for(Range{side - 2, side - 2}.split(0),
                             regions.kernel("smooth")(in(now).planes(side).stride(1).halo(0, 2),
                                                      inout(next).planes(side).shift(1)));
            std::swap(now, next);
            const Numbers x = ideal;
            for (std::size_t i = side; i < (side - 1) * side; ++i) {
                if (i % side > 0 && i % side < side - 1) {
                    ideal[i] = (x[i] * 5) + x[i - 1] + (2 * x[i + 1]) + (3 * x[i - side]) +
                               (4 * x[i + side]);
                }
            }
        }
        own.wait_all();
    };
    run_steps(6);
    const std::uint64_t before = sum_of(2, &vgpu::Statistics::bytes_up);
    const std::uint64_t commands = sum_of(2, &vgpu::Statistics::uploads);
    run_steps(6);
    // The boundary may still shift a little.
    EXPECT_LT(sum_of(2, &vgpu::Statistics::bytes_up) - before, 4 * side * side);
    EXPECT_LT(sum_of(2, &vgpu::Statistics::uploads) - commands, side);
    EXPECT_EQ(now.read(), ideal);
}

TEST_F(Regions, RaggedRowsAreCutByTheirElements) {
    // The first hundredth of the rows holds nine tenths of the elements.
    Numbers offsets{0};
    while (offsets.size() <= 25'600) {
        offsets.push_back(offsets.back() + (offsets.size() <= 256 ? 900 : 1));
    }
    const Numbers columns(offsets.back(), 1);
    const Numbers values(offsets.back(), 3);
    const Numbers x{5, 7};
    Numbers y(offsets.size() - 1);
    // A chunk of as many rows as the others would not fit.
    start({{}}, {.memory_limit = 2 * values.size()})
        .parallel_for(Range{y.size()}.local(4),
                      regions.kernel("csr_times_vector")(
                          in(offsets).stride(1).halo(0, 1), in(columns).rows(offsets),
                          in(values).rows(offsets), whole(x), out(y)))
        .wait();
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i < 256 ? 900 * 21 : 21; }));
    EXPECT_LT(vgpu::statistics(0).kernels, 200U);
}

TEST_F(Regions, ARangeThatEndsInOnesIsSplitUnlessItsKernelAsksAboutThem) {
    Scheduler& own = start({steady});
    Numbers y(items);
    EXPECT_GT(
        total(waited(own.parallel_for({items, 1, 1}, fill(3, out(y)))), &DeviceReport::chunks), 1U);
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i + 3; }));
    // These two are an image that happens to have one row.
    const Numbers x = counting(items);
    const Job row = own.parallel_for({items, 1}, regions.kernel("transpose")(in(x), out(y)));
    EXPECT_EQ(total(waited(row), &DeviceReport::chunks), 1U);
    const Job strided = own.parallel_for({items, 1}, fill(0, out(y).stride(items)));
    EXPECT_EQ(total(waited(strided), &DeviceReport::chunks), 1U);
    EXPECT_EQ(y, x);
}

TEST_F(Regions, ThoseThatLeaveTheirArrayAreRefusedBeforeAnythingRuns) {
    Scheduler& own = start({{}});
    Numbers y(100);
    const auto is_refused = [&](const auto& output, std::string_view why) {
        return fails(own.parallel_for(10, fill(0, output)), errc::invalid_argument,
                     {"'fill'", why});
    };
    EXPECT_TRUE(is_refused(out(y).planes(3), "not 3 equal planes"));
    EXPECT_TRUE(is_refused(out(y).planes(3, 50), "would start at element 100"));
    EXPECT_TRUE(is_refused(out(y).planes(4), "25 elements in each plane"));
    EXPECT_TRUE(is_refused(out(y).shift(100), "past the end"));
    EXPECT_TRUE(is_refused(out(y).rows(counting(10)), "need one more"));
    EXPECT_TRUE(is_refused(out(y).rows(Numbers(11, 101)), "end at element 101"));
    EXPECT_TRUE(throws([&] { static_cast<void>(out(y).rows(Numbers{0, 5, 4})); },
                       errc::invalid_argument, {"offset 2 is 4"}));
    EXPECT_TRUE(throws([&] { static_cast<void>(out(y).rows(std::vector{-1, 5})); },
                       errc::invalid_argument));
    EXPECT_TRUE(throws([] { static_cast<void>(Range{4, 4}.split(2)); }, errc::invalid_argument));
    EXPECT_EQ(vgpu::statistics(0).kernels, 0U);
}

TEST_F(Regions, TheCheckNamesAnArgumentWithTooFewPlanes) {
    Numbers positions(3000);
    const Numbers velocities(3000, 1);
    const Task task = regions.kernel("move_particles")(inout(positions).planes(2, 1000),
                                                       in(velocities).planes(3));
    EXPECT_TRUE(fails(start({{}}, {.check = true}).parallel_for(1000, task), errc::invalid_argument,
                      {"positions", "is written outside", "of each plane"}));
}

} // namespace
} // namespace test
