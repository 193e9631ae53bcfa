#include "virtual/fixture.hpp"

namespace test {
namespace {

using namespace clsched;

using Pipeline = OnVirtualGpus;

TEST_F(Pipeline, UploadsKernelsAndDownloadsOverlapThroughPinnedSlots) {
    Scheduler& own = start_built({{.items_per_second = 4e6, .link_bytes_per_second = 16e6}});
    const Numbers x = counting(1U << 20U);
    Numbers y(x.size());
    own.parallel_for(x.size(), affine(1, in(x), out(y))).wait();
    EXPECT_TRUE(follows(y, [](std::size_t i) { return advanced(i); }));
    EXPECT_EQ(vgpu::statistics(0).most_stages_at_once, 3U);
    EXPECT_EQ(vgpu::statistics(0).ordinary_transfers, 0U);
}

TEST_F(Pipeline, PinnedMemoryIsStagedOnlyForAnotherVendor) {
    Scheduler& own = start_built({{.platform = "Green"}, {.platform = "Red"}});
    constexpr std::size_t count = 1U << 22U;
    auto x = own.pinned<std::uint32_t>(count);
    for (const std::size_t device : {0U, 1U}) {
        const vgpu::Statistics before = vgpu::statistics(device);
        own.submit(range(count), advance(1, inout(x)), {.devices = device}).wait();
        EXPECT_EQ(vgpu::statistics(device).uploads - before.uploads, device == 0 ? 1U : 4U);
    }
    EXPECT_TRUE(follows(x, [](std::size_t) { return advanced(1); }));
}

TEST_F(Pipeline, APinSkipsStagingWhileItLivesAndWaitsForItsJobs) {
    Scheduler& own = start_built({{.items_per_second = 4e7}});
    Numbers x = counting(1U << 22U);
    Job job;
    {
        const Pin pin = own.pin(x);
        const Pin again = own.pin(x);
        job = own.submit(range(x.size()), advance(1, inout(x)));
    }
    EXPECT_EQ(job.progress(), 1);
    EXPECT_EQ(vgpu::statistics(0).uploads, 1U);
    own.submit(range(x.size()), advance(1, inout(x))).wait();
    EXPECT_EQ(vgpu::statistics(0).uploads, 5U);
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(i)); }));
}

TEST_F(Pipeline, SmallTasksReuseSlotsAndShareTransfers) {
    Scheduler& own = start_built({{.latency = 20e-6}});
    std::vector<Numbers> arrays(4000, counting(256));
    for (Numbers& x : arrays) {
        own.submit(range(256), advance(1, inout(x)));
    }
    own.wait_all();
    for (const Numbers& x : arrays) {
        ASSERT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    }
    EXPECT_LT(vgpu::statistics(0).buffers_created, 60U);
    EXPECT_LT(vgpu::statistics(0).uploads, arrays.size());
}

TEST_F(Pipeline, ExecQueuesRunKernelsSideBySide) {
    for (const int queues : {1, 3}) {
        Scheduler& own = start_built({steady}, {.exec_queues = queues});
        std::vector<Numbers> arrays(9, counting(items));
        for (Numbers& x : arrays) {
            own.submit(range(), advance(1, inout(x)));
        }
        own.wait_all();
        EXPECT_EQ(vgpu::statistics(0).most_kernels_at_once, queues);
    }
}

TEST_F(Pipeline, CallbacksAreTheDefaultExceptOnNvidiaAndEitherCanBeChosen) {
    const std::vector<Gpu> gpus{{.platform = "Other"}, {.platform = "NVIDIA CUDA"}};
    for (const Completion completion :
         {Completion::automatic, Completion::callback, Completion::poll}) {
        start_built(gpus, {.completion = completion});
        EXPECT_EQ(vgpu::statistics(0).callbacks_set > 0, completion != Completion::poll);
        EXPECT_EQ(vgpu::statistics(1).callbacks_set > 0, completion == Completion::callback);
    }
}

TEST_F(Pipeline, LateInlineAndDroppedCallbacksAllGiveExactResults) {
    for (const auto habit :
         {vgpu::Callbacks::late, vgpu::Callbacks::in_the_call, vgpu::Callbacks::dropped}) {
        Gpu gpu = steady;
        gpu.callbacks = habit;
        Everything data(items);
        start({gpu, gpu}).parallel_for(items, data.task(*this)).wait();
        EXPECT_TRUE(data.exact());
    }
}

TEST_F(Pipeline, ACallbackMayArriveAfterTheSchedulerIsGone) {
    Everything data(items);
    start({{.callbacks = vgpu::Callbacks::late, .callback_delay = 0.3}})
        .parallel_for(items, data.task(*this));
    scheduler.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
    EXPECT_TRUE(data.exact());
}

TEST_F(Pipeline, AWholeArrayIsUploadedOnceForEachJob) {
    Scheduler& own = start_built({steady});
    const Numbers table = counting(50'000);
    Numbers y(items);
    const Job job = own.parallel_for(items, look_up(whole(table), table.size(), out(y)));
    job.wait();
    EXPECT_GT(total(job, &DeviceReport::chunks), 3U);
    EXPECT_EQ(vgpu::statistics(0).bytes_up, 4 * table.size());
    EXPECT_EQ(total(job, &DeviceReport::bytes_up), 4 * table.size());
}

TEST_F(Pipeline, ALoneCpuComputesOnTheJobsOwnMemory) {
    Scheduler& own = start_built({{.is_cpu = true}});
    Everything data(1U << 20U);
    own.parallel_for(data.x.size(), data.task(*this)).wait();
    EXPECT_TRUE(data.exact());
    EXPECT_LT(vgpu::statistics(0).bytes_up, 1U << 20U);
}

TEST_F(Pipeline, AKernelThatBuildsOnSomeDevicesRunsThereAndTheReportSaysWhy) {
    const Program picky{"#ifdef OLD\n#error too old\n#endif\nkernel void k(global uint* y) { "
                        "y[get_global_id(0)] = 1; }"};
    Scheduler& own = start({{.build_options = "-DOLD"}, {}});
    Numbers y(1024);
    const Job job = own.parallel_for(y.size(), picky.kernel("k")(out(y)));
    job.wait();
    EXPECT_EQ(y, Numbers(1024, 1));
    EXPECT_TRUE(eventually(
        [&] { return job.report().devices[0].note.find("too old") != std::string::npos; }));
    EXPECT_EQ(job.report().devices[0].failures, 0U);
    EXPECT_TRUE(fails(own.submit(1024, picky.kernel("k")(out(y)), {.devices = 0}),
                      errc::build_failed, {"<source>:2"}));
}

TEST_F(Pipeline, ADeviceStartsWithoutWaitingForAnothersBuild) {
    Scheduler& own = start({steady, steady});
    vgpu::inject({.device = 0, .stage = Stage::build, .trouble = Trouble::hang_in_call});
    Everything data(items);
    const Job job = own.parallel_for(items, data.task(*this));
    job.wait();
    EXPECT_TRUE(data.exact());
    EXPECT_EQ(job.report().devices[0].note, "it is still building");
}

TEST_F(Pipeline, AnEqualProgramIsNotBuiltAgainAndOldOnesAreDropped) {
    Scheduler& own = start_built({{}});
    const std::size_t builds = vgpu::statistics(0).builds;
    Numbers y(1);
    own.submit(1, Program{kernels::basics}.kernel("fill")(7, out(y))).wait();
    EXPECT_EQ(y[0], 7U);
    EXPECT_EQ(vgpu::statistics(0).builds, builds);

    const Program other{"kernel void k() {}"};
    for (int i = 0; i < 300; ++i) {
        EXPECT_TRUE(
            fails(own.submit(1, other.kernel(std::to_string(i))()), errc::invalid_argument));
    }
    own.submit(1, fill(8, out(y))).wait();
    EXPECT_EQ(y[0], 8U);
    EXPECT_EQ(vgpu::statistics(0).builds, 3 * builds);
}

TEST_F(Pipeline, AWorkGroupTooLargeForOneDeviceRunsOnAnother) {
    Gpu narrow = steady;
    narrow.largest_group = 64;
    Everything data(items);
    const Job job = start_built({narrow, steady}).parallel_for(range(), data.task(*this));
    job.wait();
    EXPECT_TRUE(data.exact());
    EXPECT_NE(job.report().devices[0].note.find("limit of 64"), std::string::npos);
}

TEST_F(Pipeline, FasterDevicesTakeMore) {
    Gpu fast = steady;
    fast.items_per_second *= 8;
    Everything data(4 * items);
    const Job job = start_built({steady, fast}).parallel_for(data.x.size(), data.task(*this));
    job.wait();
    EXPECT_TRUE(data.exact());
    EXPECT_GT(job.report().devices[1].items, job.report().devices[0].items);
}

} // namespace
} // namespace test
