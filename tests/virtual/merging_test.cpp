// Shared arrays and appends.

#include "kernels/regions.hpp"
#include "virtual/fixture.hpp"

#include <bit>
#include <set>

namespace test {
namespace {

using namespace clsched;

struct Merging : OnVirtualGpus {
    /// Each index has a place of its own among `size`, which is a power of two.
    static Numbers places_in(std::size_t size) {
        Numbers places = counting(items);
        for (std::uint32_t& place : places) {
            place = static_cast<std::uint32_t>(std::size_t{place} * 7919 % size);
        }
        return places;
    }

    static Numbers scattered(const Numbers& places, Numbers y) {
        for (std::uint32_t i = 0; i < places.size(); ++i) {
            y[places[i]] = (y[places[i]] * 3) + i;
        }
        return y;
    }

    static std::size_t devices_used(const Job& job) {
        return static_cast<std::size_t>(std::ranges::count_if(
            waited(job).report().devices, [](const DeviceReport& own) { return own.chunks > 0; }));
    }

    /// So that no device is late for the job.
    Scheduler& start_with(const std::vector<Gpu>& gpus, const Kernel& kernel,
                          Options options = {}) {
        Scheduler& own = start(gpus, std::move(options));
        const Numbers places(1);
        for (std::size_t device = 0; device < gpus.size(); ++device) {
            Numbers y(2U << device);
            own.parallel_for(1, kernel(in(places), shared(y)), {.devices = device}).wait();
        }
        return own;
    }

    Program regions{kernels::regions};
    Kernel scatter = regions.kernel("scatter");
    Kernel keep_multiples = regions.kernel("keep_multiples");
    Program others{R"(
        kernel void bytes(global const uint* places, global uint* y) {
            ((global uchar*)y)[places[get_global_id(0)]] += get_global_id(0) % 200 + 1;
        }
        kernel void collide(global const uint* places, global uint* y) {
            y[places[get_global_id(0)] % 2] = 1 << 8 * (get_global_id(0) * 4 / get_global_size(0));
        }
        kernel void tally(global const uint* places, global uint* y) {
            atomic_inc(&y[places[get_global_id(0)] % 2]);
        }
        kernel void add_up(global const uint* places, global uint* y) {
            if (places[get_global_id(0)] == 0) y[0] += 1;
            if (places[get_global_id(0)] == get_global_size(0) - 1) y[0] += 2;
        })"};
};

TEST_F(Merging, ASparseScatterIsUploadedOnceToEachDeviceAndLittleComesDown) {
    const Numbers places = places_in(64 * items);
    Numbers y = counting(64 * items);
    const Numbers ideal = scattered(places, y);
    Scheduler& own = start_with({steady, steady}, scatter);
    const Job job = own.parallel_for(range(), scatter(in(places), shared(y)));
    EXPECT_EQ(devices_used(job), 2U);
    EXPECT_EQ(y, ideal);
    EXPECT_GT(total(job, &DeviceReport::chunks), 4U);
    EXPECT_LT(vgpu::statistics(0).bytes_up, 5 * y.size());
    EXPECT_LE(total(job, &DeviceReport::bytes_down), 16 * items);
}

TEST_F(Merging, NeighbouringBytesFromDifferentDevicesAllSurvive) {
    const Numbers places = places_in(items);
    Numbers y(items / 4);
    const Kernel bytes = others.kernel("bytes");
    EXPECT_EQ(devices_used(start_with({steady, steady}, bytes)
                               .parallel_for(range(), bytes(in(places), shared(y)))),
              2U);
    for (std::size_t i = 0; i < items; ++i) {
        ASSERT_EQ(std::as_bytes(std::span(y))[places[i]], std::byte((i % 200) + 1));
    }
}

TEST_F(Merging, ANumberThatSeveralWriteIsOneOfTheirs) {
    const Numbers places = places_in(items);
    Numbers y(2);
    const Kernel collide = others.kernel("collide");
    start_with({steady, steady}, collide)
        .parallel_for(range(), collide(in(places), shared(y)))
        .wait();
    EXPECT_TRUE(std::has_single_bit(y[0]) && std::has_single_bit(y[1])) << y[0] << ' ' << y[1];
}

TEST_F(Merging, AKernelWithAtomicsOnItRunsUnsplit) {
    const Numbers places = places_in(items);
    Numbers y(2);
    const Job job = start({steady, steady})
                        .parallel_for(range(), others.kernel("tally")(in(places), shared(y)));
    EXPECT_EQ(total(waited(job), &DeviceReport::chunks), 1U);
    EXPECT_EQ(y, Numbers(2, items / 2));
}

TEST_F(Merging, AJobThatSplittingDoesNotHelpComesToRunWhole) {
    const Gpu slow_link{.link_bytes_per_second = 2e7};
    Scheduler& own = start_with({slow_link, slow_link}, scatter);
    const Numbers places = places_in(8 * items);
    Numbers y(8 * items);
    Numbers ideal = y;
    std::size_t whole_runs = 0;
    for (int round = 0; round < 6; ++round) {
        const Job job = own.parallel_for(range(), scatter(in(places), shared(y)));
        whole_runs += total(waited(job), &DeviceReport::chunks) == 1 ? 1U : 0U;
        ideal = scattered(places, ideal);
    }
    EXPECT_GT(whole_runs, 0U);
    EXPECT_EQ(y, ideal);
}

TEST_F(Merging, ALaterStepSeesTheMergedArray) {
    const Numbers places = places_in(items);
    const Numbers ideal = scattered(places, Numbers(items, 1));
    Scheduler& own = start_with({steady, steady}, scatter);
    const auto y = own.buffer(Numbers(items, 1));
    Numbers z(items);
    own.parallel_for(range(), scatter(in(places), shared(y)).then(look_up(whole(y), items, out(z))))
        .wait();
    EXPECT_TRUE(follows(z, [&](std::size_t i) { return ideal[i * 7 % items]; }));
    EXPECT_EQ(y.read(), ideal);
}

TEST_F(Merging, TheCheckFindsWorkGroupsThatCommunicate) {
    const Numbers places = counting(items);
    Numbers y(1);
    const Job job = start({{}}, {.check = true})
                        .parallel_for(Range{items}.local(4096 / 8),
                                      others.kernel("add_up")(in(places), shared(y)));
    EXPECT_TRUE(fails(job, errc::invalid_argument, {"communicate through it"}));
}

TEST_F(Merging, TheCheckFindsAnAppendThatLacksItsStride) {
    const Kernel pairs = Program{R"(kernel void pairs(global uint* y, global uint* count) {
        vstore2((uint2)(7), atomic_inc(count), y);
    })"}
                             .kernel("pairs");
    Scheduler& own = start({{}}, {.check = true});
    Numbers y(200);
    std::uint32_t count = 0;
    EXPECT_TRUE(fails(own.parallel_for(100, pairs(append(y, count), counter(count))),
                      errc::invalid_argument, {"element 100", ".stride(k)"}));
    Numbers z(200);
    std::uint32_t pair_count = 0;
    own.parallel_for(100, pairs(append(z, pair_count).stride(2), counter(pair_count))).wait();
    EXPECT_EQ(z, Numbers(200, 7));
}

TEST_F(Merging, AnAppendCountsPastTheEndAndKeepsWhatWasThere) {
    const Numbers x = counting(items);
    Numbers kept(1000, 1);
    std::uint32_t count = 5;
    const Job job = start({steady, steady})
                        .parallel_for(range(), keep_multiples(8, in(x), kept.size(),
                                                              append(kept, count), counter(count)));
    EXPECT_GT(total(waited(job), &DeviceReport::chunks), 1U);
    EXPECT_EQ(count, 5 + (items / 8));
    EXPECT_EQ(Numbers(kept.begin(), kept.begin() + 5), Numbers(5, 1));
    const std::set<std::uint32_t> found(kept.begin() + 5, kept.end());
    EXPECT_EQ(found.size(), 995U);
    EXPECT_TRUE(std::ranges::all_of(found, [](std::uint32_t value) { return value % 8 == 0; }));
}

TEST_F(Merging, TwoStepsAndATwinAppendToOneArray) {
    const auto on_host = [](Chunk chunk, int factor, auto x, std::size_t, auto kept, auto count) {
        for (const std::uint32_t value : x.subspan(chunk.begin, chunk.size())) {
            if (value % static_cast<unsigned>(factor) == 0) {
                kept[count[0]++] = value;
            }
        }
    };
    const Numbers x = counting(items);
    for (const char* devices : {"all", "host"}) {
        Numbers kept(items);
        std::uint32_t count = 0;
        const auto step = [&](int factor) {
            return keep_multiples.with_twin(on_host)(factor, in(x), kept.size(),
                                                     append(kept, count), counter(count));
        };
        start({steady}).parallel_for(range(), step(4).then(step(16)), {.devices = devices}).wait();
        ASSERT_EQ(count, (items / 4) + (items / 16));
        std::ranges::sort(kept.begin(), kept.begin() + (items / 4));
        std::ranges::sort(kept.begin() + (items / 4), kept.begin() + count);
        kept.resize(count);
        EXPECT_TRUE(follows(
            kept, [](std::size_t i) { return i < items / 4 ? 4 * i : 16 * (i - (items / 4)); }));
    }
}

TEST_F(Merging, PairingsWithNoMeaningAreRefused) {
    Scheduler& own = start({{}, {}});
    Numbers x(64);
    Numbers y(64);
    std::array<std::uint32_t, 1> count{};
    EXPECT_TRUE(
        fails(own.parallel_for(64, keep_multiples(1, in(x), 64, append(y, count), inout(x))),
              errc::invalid_argument, {"counter(count)"}));
    Numbers z(64);
    EXPECT_TRUE(fails(own.parallel_for(64, scatter(whole(z), shared(z))), errc::invalid_argument,
                      {"pass the same to both"}));
}

} // namespace
} // namespace test
