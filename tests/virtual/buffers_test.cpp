#include "virtual/fixture.hpp"

#include <future>

namespace test {
namespace {

using clsched::errc, clsched::in, clsched::inout, clsched::out;

struct Buffers : OnVirtualGpus {
    using Buffer = clsched::Buffer<std::uint32_t>;

    /// Steps of a stencil, on `a` and on `ideal` alike. Returns the jobs.
    std::vector<clsched::Job> iterate(Buffer& a, Buffer& b, Numbers& ideal, int steps) {
        std::vector<clsched::Job> jobs;
        jobs.reserve(static_cast<std::size_t>(steps));
        for (int step = 0; step < steps; ++step) {
            jobs.push_back(
                scheduler->parallel_for(range(a.size()), blend(a.size(), in(a).halo(1), out(b))));
            std::swap(a, b);
        }
        Numbers next(ideal.size());
        for (int step = 0; step < steps; ++step, ideal.swap(next)) {
            for (std::size_t i = 0; i < ideal.size(); ++i) {
                next[i] = blended(ideal, i);
            }
        }
        scheduler->wait_all();
        return jobs;
    }

    void kill(std::size_t device) {
        vgpu::inject({.device = device});
        Numbers one(1);
        EXPECT_TRUE(fails(scheduler->submit(1, fill(0, out(one)), {.devices = device}),
                          errc::device_failed));
    }
};

TEST_F(Buffers, DataMovesOnlyWhereItIsMissing) {
    start_built({{}, {}});
    const Buffer x = scheduler->buffer(counting(items));
    const auto uploaded_by = [&](const clsched::Task& task, std::size_t device) {
        const std::uint64_t before = vgpu::statistics(device).bytes_up;
        const clsched::Job job = scheduler->submit(range(), task, {.devices = device});
        job.wait();
        // An allocation is tried with one byte.
        EXPECT_EQ(job.report().devices[device].bytes_up / 4,
                  (vgpu::statistics(device).bytes_up - before) / 4);
        return job.report().devices[device].bytes_up;
    };
    const Buffer y = scheduler->buffer<std::uint32_t>(items);
    EXPECT_EQ(y.read(), Numbers(items));
    EXPECT_EQ(uploaded_by(advance(1, inout(x)), 0), 4 * items);
    EXPECT_EQ(uploaded_by(look_up(clsched::whole(x), items, out(y)), 0), 0U);
    EXPECT_EQ(uploaded_by(look_up(clsched::whole(x), items, out(y)), 1), 4 * items);
    EXPECT_EQ(uploaded_by(look_up(clsched::whole(x), items, out(y)), 1), 0U);
    x.view(100, 10).write(Numbers(10, 7));
    EXPECT_EQ(uploaded_by(affine(0, in(x), out(y)), 1), 40U);
    EXPECT_TRUE(follows(y.read(),
                        [](std::size_t i) { return 3 * (i >= 100 && i < 110 ? 7 : advanced(i)); }));
}

TEST_F(Buffers, AWholeBufferGoesToEachDeviceOnceForAllJobs) {
    start_built({steady, steady});
    const Buffer table = scheduler->buffer(counting(5000));
    Numbers y(items / 8);
    std::uint64_t uploaded = 0;
    for (int i = 0; i < 4; ++i) {
        const clsched::Job job =
            scheduler->parallel_for(y.size(), look_up(clsched::whole(table), 5000, out(y)));
        job.wait();
        uploaded += total(job, &clsched::DeviceReport::bytes_up);
    }
    EXPECT_EQ(uploaded, 2 * 4 * 5000U);
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i * 7 % 5000; }));
}

TEST_F(Buffers, ChainsOnDifferentDevicesShareABufferWithoutMovingIt) {
    start_built({steady, steady});
    const Buffer both = scheduler->buffer(counting(2 * items));
    std::array<clsched::Job, 16> jobs;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        jobs.at(i) = scheduler->submit(range(), advance(0, inout(both.view(i % 2 * items, items))),
                                       {.devices = scheduler->devices()[i % 2].index});
    }
    EXPECT_TRUE(follows(both.read(), [](std::size_t i) { return i * 6561; }));
    std::uint64_t uploaded = 0;
    for (const clsched::Job& job : jobs) {
        uploaded += total(job, &clsched::DeviceReport::bytes_up);
    }
    EXPECT_EQ(uploaded, 2 * 4 * items);
}

TEST_F(Buffers, DependentStepsAreQueuedWhileTheFirstStillRuns) {
    start_built({{}});
    const Buffer x = scheduler->buffer(counting(items));
    scheduler->parallel_for(range(), advance(1, inout(x))).wait();
    const std::size_t before = vgpu::statistics(0).kernels;
    vgpu::inject({.trouble = Trouble::hang});
    for (int i = 0; i < 3; ++i) {
        scheduler->parallel_for(range(), advance(1, inout(x)));
    }
    EXPECT_TRUE(eventually([&] { return vgpu::statistics(0).kernels >= before + 3; }));
    vgpu::wake();
    EXPECT_TRUE(
        follows(x.read(), [](std::size_t i) { return advanced(advanced(advanced(advanced(i)))); }));
}

TEST_F(Buffers, AViewWaitsOnlyForItsOwnPart) {
    start_built({{}});
    const Buffer x = scheduler->buffer(counting(512));
    std::promise<void> go;
    scheduler->submit(clsched::HostStep{[&](std::span<std::uint32_t>) { go.get_future().wait(); }}(
        inout(x.view(0, 256))));
    scheduler->submit(256, advance(1, inout(x.view(256, 256))));
    EXPECT_TRUE(follows(x.view(256, 256).read(), [](std::size_t i) { return advanced(256 + i); }));
    go.set_value();
    EXPECT_EQ(x.view(0, 256).read(), counting(256));
}

TEST_F(Buffers, ARepeatedStencilIsRightOnUnequalDevices) {
    start_built({{.items_per_second = 4e6}, {.items_per_second = 8e6}});
    Numbers ideal = counting(items);
    Buffer a = scheduler->buffer(ideal);
    Buffer b = scheduler->buffer<std::uint32_t>(items);
    iterate(a, b, ideal, 40);
    EXPECT_EQ(a.read(), ideal);
}

TEST_F(Buffers, BothEdgesOfAShareFindATableFromTheHost) {
    start_built(std::vector<Gpu>(3, {.items_per_second = 4e6}));
    Numbers ideal = counting(items);
    Buffer a = scheduler->buffer(ideal);
    Buffer b = scheduler->buffer<std::uint32_t>(items);
    iterate(a, b, ideal, 6);
    for (std::uint32_t round = 1; round < 6; ++round) {
        const Numbers table(16, round);
        scheduler->parallel_for(range(), look_up(clsched::whole(table), 16, out(a))).wait();
        EXPECT_TRUE(follows(a.read(), [&](std::size_t) { return round; }));
    }
}

TEST_F(Buffers, AWorkingSetOfFourTimesTheLimitCompletes) {
    constexpr std::uint64_t limit = 2 * 4 * items / 4;
    for (const std::size_t devices : {1U, 2U}) {
        start_built(std::vector<Gpu>(devices), {.memory_limit = limit});
        Numbers ideal = counting(items);
        Buffer a = scheduler->buffer(ideal);
        Buffer b = scheduler->buffer<std::uint32_t>(items);
        Numbers ordinary(items);
        iterate(a, b, ideal, 6);
        // A job without buffers needs room too.
        scheduler
            ->submit(items / 4, fill(0, out(std::span(ordinary).first(items / 4))), {.devices = 0})
            .wait();
        EXPECT_EQ(ordinary[77], 77U);
        iterate(a, b, ideal, 2);
        EXPECT_EQ(a.read(), ideal);
        EXPECT_LE(vgpu::statistics(0).peak_memory, limit);
        EXPECT_TRUE(fails(scheduler->submit(items, advance(1, inout(a))), errc::out_of_memory,
                          {"262144 bytes", "131072 bytes"}));
        EXPECT_EQ(a.read(), ideal);
    }
}

TEST_F(Buffers, TheLeastRecentlyUsedIsEvicted) {
    start_built({{}}, {.memory_limit = 14 * items});
    std::vector<Buffer> all;
    const auto uploads = [&](std::size_t i) {
        const clsched::Job job = scheduler->submit(range(), advance(1, inout(all[i])));
        job.wait();
        return total(job, &clsched::DeviceReport::bytes_up) > 0;
    };
    while (all.size() < 4) {
        all.push_back(scheduler->buffer<std::uint32_t>(items));
    }
    std::string seen;
    for (const std::size_t i : {0U, 1U, 2U, 0U, 3U, 0U, 2U, 1U}) {
        seen += uploads(i) ? 'u' : '-';
    }
    EXPECT_EQ(seen, "uuu-u--u");
    EXPECT_EQ(all[1].read(), Numbers(items, 4));
}

TEST_F(Buffers, ADeviceWithLessMemoryThanItClaimsGetsSmallerWindows) {
    for (const vgpu::Shortage shortage :
         {vgpu::Shortage::at_creation, vgpu::Shortage::at_first_enqueue}) {
        start_built({{.free_memory = 3 * items, .shortage = shortage}});
        Numbers ideal = counting(items);
        Buffer a = scheduler->buffer(ideal);
        Buffer b = scheduler->buffer<std::uint32_t>(items);
        iterate(a, b, ideal, 3);
        EXPECT_TRUE(fails(scheduler->submit(items, advance(1, inout(a))), errc::out_of_memory));
        EXPECT_EQ(a.read(), ideal);
    }
}

TEST_F(Buffers, WhatHasAnotherCopySurvivesItsDeviceAndTheRestIsLostUntilOverwritten) {
    start_built({{}, {}});
    const Buffer x = scheduler->buffer(counting(1024));
    scheduler->submit(1024, advance(1, inout(x)), {.devices = 0});
    x.view(0, 512).checkpoint().wait();
    kill(0);
    const Buffer y = scheduler->buffer<std::uint32_t>(1024);
    EXPECT_TRUE(fails(scheduler->parallel_for(1024, affine(0, in(x), out(y))), errc::data_lost,
                      {"device 0", "the kernel failed"}));
    EXPECT_TRUE(
        throws([&] { static_cast<void>(x.view(1023, 1).read()); }, errc::data_lost, {"device 0"}));
    scheduler->submit(256, advance(1, inout(x.view(0, 256)))).wait();
    scheduler->submit(256, fill(0, out(x.view(512, 256)))).wait();
    EXPECT_TRUE(throws([&] { static_cast<void>(x.read()); }, errc::data_lost));
    x.view(768, 256).write(counting(256));
    EXPECT_TRUE(follows(x.read(), [](std::size_t i) {
        return i >= 512 ? i % 256 : (i < 256 ? advanced(advanced(i)) : advanced(i));
    }));
}

TEST_F(Buffers, StepsQueuedOnADeviceThatDiesRunAgainFromTheHostsCopy) {
    start_built({{}, {}});
    const Buffer x = scheduler->buffer(counting(items));
    vgpu::inject({.followers = vgpu::Followers::run_anyway});
    for (int i = 0; i < 3; ++i) {
        scheduler->submit(range(), advance(1, inout(x)));
    }
    scheduler->wait_all();
    EXPECT_EQ(vgpu::statistics(0).faults + vgpu::statistics(1).faults, 1U);
    EXPECT_TRUE(follows(x.read(), [](std::size_t i) { return advanced(advanced(advanced(i))); }));
}

TEST_F(Buffers, AMistakeOrACancelFailsTheReadersQueuedBehindItAndCostsNoData) {
    start_built({{}});
    const Buffer x = scheduler->buffer(counting(items));
    scheduler->submit(range(), advance(1, inout(x))).wait();
    const clsched::Job refused =
        scheduler->submit(clsched::Range{items}.local(4096), advance(1, inout(x)));
    EXPECT_TRUE(
        fails(scheduler->submit(range(), advance(1, inout(x))), errc::data_lost, {"work-group"}));
    EXPECT_TRUE(fails(refused, errc::invalid_argument));
    EXPECT_TRUE(follows(x.read(), [](std::size_t i) { return advanced(i); }));
}

TEST_F(Buffers, ItOutlivesItsSchedulerAndBelongsToNoOther) {
    start_built({{}, {}});
    const Buffer x = scheduler->buffer(counting(512));
    scheduler->submit(256, advance(1, inout(x.view(0, 256))), {.devices = 0});
    scheduler->submit(256, advance(1, inout(x.view(256, 256))), {.devices = 1}).wait();
    kill(1);
    start({{}});
    EXPECT_TRUE(follows(x.view(0, 256).read(), [](std::size_t i) { return advanced(i); }));
    EXPECT_TRUE(throws([&] { static_cast<void>(x.read()); }, errc::data_lost, {"device 1"}));
    x.write(Numbers(512, 3));
    x.checkpoint().wait();
    EXPECT_EQ(x.read(), Numbers(512, 3));
    EXPECT_TRUE(throws([&] { scheduler->submit(512, advance(1, inout(x))); },
                       errc::invalid_argument, {"argument 2", "another scheduler"}));
}

TEST_F(Buffers, AHandlerMayRestoreOneThatIsLostWhileItsSchedulerEnds) {
    Buffer x;
    start_built(
        {{}}, {.on_device_event = [&](const clsched::DeviceEvent&) { x.write(Numbers(256, 8)); }});
    x = scheduler->buffer<std::uint32_t>(256);
    scheduler->submit(256, advance(1, inout(x))).wait();
    vgpu::inject({.stage = Stage::download});
    scheduler.reset();
    EXPECT_EQ(x.read(), Numbers(256, 8));
}

TEST_F(Buffers, WhatIsOnADeviceThatHangsIsLostAndTheRestGoesOn) {
    start_built({{}, {}}, {.hang_timeout = std::chrono::milliseconds(500)});
    const Buffer x = scheduler->buffer(counting(items));
    const Buffer y = scheduler->buffer<std::uint32_t>(items);
    scheduler->parallel_for(items, affine(1, in(x), out(y)), {.devices = 0}).wait();
    vgpu::inject({.device = 0, .stage = Stage::download, .trouble = Trouble::hang});
    EXPECT_TRUE(throws([&] { static_cast<void>(y.read()); }, errc::data_lost, {"it hung"}));
    scheduler->parallel_for(items, affine(2, in(x), out(y)), {.devices = 1}).wait();
    y.checkpoint().wait();
    // The download that it was given up on must not land now.
    vgpu::wake();
    scheduler.reset();
    EXPECT_TRUE(follows(y.read(), [](std::size_t i) { return advanced(i, 2); }));
}

TEST_F(Buffers, ADroppedBufferGivesItsMemoryBack) {
    start_built({{}});
    const auto use_one = [&] {
        scheduler->submit(range(), advance(1, inout(scheduler->buffer<std::uint32_t>(items))))
            .wait();
    };
    use_one();
    const std::size_t objects = vgpu::live_objects();
    for (int i = 0; i < 50; ++i) {
        use_one();
    }
    EXPECT_TRUE(eventually([&] { return vgpu::live_objects() <= objects + 2; }));
}

TEST_F(Buffers, MistakesAreNamed) {
    start({{}});
    const Buffer x = scheduler->buffer<std::uint32_t>(8);
    EXPECT_TRUE(throws([&] { static_cast<void>(x.view(4, 5)); }, errc::invalid_argument,
                       {"5 elements from 4"}));
    EXPECT_TRUE(throws([&] { x.write(Numbers(7)); }, errc::invalid_argument, {"7 elements"}));
    EXPECT_TRUE(throws([&] { static_cast<void>(scheduler->buffer<double>(UINT64_MAX)); },
                       errc::out_of_memory));
    EXPECT_TRUE(fails(scheduler->submit(4, affine(0, in(x.view(0, 4)), out(x.view(2, 4)))),
                      errc::invalid_argument, {"partly overlaps"}));
    EXPECT_TRUE(fails(scheduler->submit(clsched::HostStep{[&] { static_cast<void>(x.read()); }}()),
                      errc::would_deadlock));
    EXPECT_TRUE(Buffer().read().empty());
    scheduler->parallel_for(0, advance(1, inout(scheduler->buffer(Numbers{})))).wait();
}

} // namespace
} // namespace test
