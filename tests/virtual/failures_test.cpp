#include "virtual/fixture.hpp"

#include <clsched/clsched.h>

namespace test {
namespace {

using namespace clsched;
using namespace std::chrono_literals;
using vgpu::FailureCallback;
using vgpu::Fault;
using vgpu::Followers;

constexpr auto retired = DeviceEvent::Kind::retired;
constexpr auto rejoined = DeviceEvent::Kind::rejoined;

struct Failures : OnVirtualGpus {
    /// Device 0 of two meets the fault in the middle of a job, which must not notice.
    void survive(Fault fault, Options options = {}) {
        Scheduler& own = start_built({steady, steady}, std::move(options));
        fault.device = 0;
        fault.after = 2;
        vgpu::inject(fault);
        Everything data(2 * items);
        const Job job = own.parallel_for(data.x.size(), data.task(*this));
        job.wait();
        EXPECT_TRUE(data.exact());
        EXPECT_EQ(total(job, &DeviceReport::items), data.x.size());
        EXPECT_GE(vgpu::statistics(0).faults, 1U);
        EXPECT_TRUE(eventually([&] { return count_events(retired) > 0; }));
        vgpu::wake();
        scheduler.reset();
        events.clear();
    }

    Everything<pinned_vector<std::uint32_t>> pinned(std::size_t count) {
        return {scheduler->pinned<std::uint32_t>(count), scheduler->pinned<std::uint32_t>(count)};
    }
};

TEST_F(Failures, AFailedCommandIsNoticedWhateverItsCallbackSays) {
    for (const Stage stage : {Stage::upload, Stage::kernel, Stage::download}) {
        for (const auto callback : {FailureCallback::never, FailureCallback::with_success}) {
            survive({.stage = stage, .callback = callback});
        }
    }
}

TEST_F(Failures, CommandsMayStayQueuedForEverBehindAFailedUpload) {
    survive({.stage = Stage::upload, .followers = Followers::stay_queued});
}

TEST_F(Failures, WhatIsDeliveredAfterAFailureIsThrownAway) {
    survive({.stage = Stage::kernel, .followers = Followers::run_anyway});
    survive({.stage = Stage::upload, .followers = Followers::run_anyway}, {.exec_queues = 2});
}

TEST_F(Failures, OneFailureMayKillTheWholeContext) {
    survive({.kills_context = true});
    survive({.stage = Stage::download, .trouble = Trouble::refusal, .kills_context = true});
}

TEST_F(Failures, DevicesThatRefuseEverythingNeitherDrainTheQueueNorUseUpItsRetries) {
    Scheduler& own = start_built({{}, {}, {}, {}, steady}, {.retries = 1});
    for (std::size_t device = 0; device < 4; ++device) {
        vgpu::inject({.device = device, .trouble = Trouble::refusal, .times = vgpu::always});
    }
    std::vector<Numbers> arrays(100, counting(1024));
    std::vector<Job> jobs;
    jobs.reserve(arrays.size());
    for (Numbers& x : arrays) {
        jobs.push_back(own.submit(range(1024), advance(1, inout(x))));
    }
    own.wait_all();
    for (std::size_t job = 0; job < jobs.size(); ++job) {
        ASSERT_TRUE(follows(arrays[job], [](std::size_t i) { return advanced(i); }));
        ASSERT_EQ(jobs[job].report().devices[4].items, 1024U);
    }
    EXPECT_EQ(count_events(rejoined), 0U);
}

TEST_F(Failures, ARetiredDeviceRejoinsWithAFreshContextOnceItPassesATrial) {
    Scheduler& own = start_built({steady, steady});
    // The job's kernel, and then the first trial's.
    vgpu::inject({.device = 0, .times = 2});
    Everything first(items);
    const Job job = own.parallel_for(items, first.task(*this));
    job.wait();
    EXPECT_EQ(job.report().devices[0].failures, 1U);
    ASSERT_TRUE(eventually([&] { return count_events(rejoined) == 1; }));
    EXPECT_EQ(count_events(retired), 1U);
    EXPECT_EQ(events[0].device.index, 0U);
    EXPECT_EQ(events[0].reason,
              "the kernel failed: clEnqueueNDRangeKernel gave CL_OUT_OF_RESOURCES (-5)");
    EXPECT_EQ(vgpu::statistics(0).contexts, 3U);
    Everything second(items);
    own.parallel_for(items, second.task(*this), {.devices = 0}).wait();
    EXPECT_TRUE(second.exact());
}

TEST_F(Failures, TheCApiHearsOfADeviceThatLeavesAndRejoins) {
    vgpu::configure(with_vendors({steady, steady}));
    clsched_options options{};
    options.user = this;
    options.on_device_event = [](void* user, const clsched_device_event* event) {
        auto& self = *static_cast<Failures*>(user);
        const std::scoped_lock lock(self.events_mutex);
        DeviceEvent& copy = self.events.emplace_back();
        copy.kind = event->kind == CLSCHED_RETIRED ? retired : rejoined;
        copy.device.index = event->device->index;
        copy.reason = event->reason;
    };
    clsched_scheduler* own = nullptr;
    clsched_program* source = nullptr;
    clsched_task* task = nullptr;
    clsched_range one{};
    one.dimensions = 1;
    one.global[0] = 1;
    clsched_job_options second{};
    second.devices = "1";
    int value = 0;
    ASSERT_EQ(clsched_scheduler_create(&options, &own), CLSCHED_OK);
    clsched_program_create("kernel void k(global int* x) { *x = 1; }", nullptr, &source);
    clsched_task_create(source, "k", &task);
    clsched_task_add_array(task, &value, sizeof value, CLSCHED_OUT);
    vgpu::inject({.device = 1});
    EXPECT_EQ(clsched_submit(own, &one, task, &second, nullptr), CLSCHED_OK);
    EXPECT_TRUE(eventually([&] { return count_events(rejoined) == 1; }));
    clsched_wait_all(own);
    clsched_task_release(task);
    clsched_program_release(source);
    clsched_scheduler_release(own);
    ASSERT_EQ(events.size(), 2U);
    EXPECT_EQ(events[0].kind, retired);
    EXPECT_EQ(events[0].device.index, 1U);
    EXPECT_NE(events[0].reason.find("CL_OUT_OF_RESOURCES"), std::string::npos);
}

TEST_F(Failures, WithNoDeviceLeftEveryJobFailsAndSaysWhyAndALaterOneMayWork) {
    Scheduler& own = start_built({{.items_per_second = 1e4}});
    vgpu::inject({.stage = Stage::download, .times = vgpu::always, .error = -36});
    std::vector<Numbers> arrays(20, Numbers(1024));
    std::vector<Job> jobs;
    jobs.reserve(arrays.size());
    for (Numbers& y : arrays) {
        jobs.push_back(own.submit(1024, fill(0, out(y))));
    }
    for (const Job& job : jobs) {
        EXPECT_TRUE(fails(job, errc::device_failed, {"device 0 (" + own.devices()[0].name + ")"}));
    }
    EXPECT_TRUE(fails(jobs[0], errc::device_failed,
                      {"download", "clEnqueueReadBuffer", "CL_INVALID_COMMAND_QUEUE"}));
    EXPECT_TRUE(fails(own.submit(1024, fill(0, out(arrays[0]))), errc::device_failed, {"trial"}));
    vgpu::heal();
    ASSERT_TRUE(eventually([&] { return count_events(rejoined) == 1; }));
    own.submit(1024, fill(0, out(arrays[0]))).wait();
    EXPECT_EQ(arrays[0], counting(1024));
}

TEST_F(Failures, ADeviceThatCannotBeOpenedOrDiesInABuildIsLeftOut) {
    vgpu::configure({{}, {}, {}});
    vgpu::inject(
        {.device = 0, .stage = Stage::context, .trouble = Trouble::refusal, .times = vgpu::always});
    vgpu::inject(
        {.device = 1, .stage = Stage::build, .trouble = Trouble::refusal, .times = vgpu::always});
    Scheduler& own = scheduler.emplace();
    Everything data(items);
    own.parallel_for(items, data.task(*this)).wait();
    EXPECT_TRUE(data.exact());
    EXPECT_TRUE(fails(own.parallel_for(items, data.task(*this), {.devices = "0,1"}),
                      errc::device_failed, {"clCreateContext", "clBuildProgram"}));
}

TEST_F(Failures, AKernelThatFaultsCostsTwoDevicesAndNoOtherJob) {
    Scheduler& own = start_built({steady, steady, steady, steady});
    vgpu::inject({.times = vgpu::always, .item = items + 5});
    Everything guilty(2 * items);
    Everything innocent(items);
    const Job job = own.parallel_for(guilty.x.size(), guilty.task(*this));
    own.parallel_for(items, innocent.task(*this)).wait();
    EXPECT_TRUE(fails(job, errc::device_failed, {"'everything'", "two devices"}));
    EXPECT_TRUE(innocent.exact());
    own.wait_all();
    EXPECT_EQ(count_events(retired), 2U);
}

TEST_F(Failures, ALoneDeviceThatRefusesEveryLaunchHasFailedRatherThanRunOutOfMemory) {
    Scheduler& own = start_built({{}});
    vgpu::inject({.trouble = Trouble::refusal, .times = vgpu::always});
    Everything data(items);
    EXPECT_TRUE(fails(own.parallel_for(items, data.task(*this)), errc::device_failed,
                      {"clEnqueueNDRangeKernel", "CL_OUT_OF_RESOURCES"}));
}

TEST_F(Failures, OnNvidiaOneEventSpeaksForABatchAndItsFailureIsSeen) {
    const Gpu nvidia{.platform = "NVIDIA CUDA", .latency = 20e-6};
    Scheduler& own = start_built({nvidia, nvidia});
    vgpu::inject({.after = 300, .kills_context = true});
    vgpu::inject({.trouble = Trouble::refusal, .after = 600, .error = -4});
    std::vector<Numbers> arrays(2000, counting(256));
    for (Numbers& x : arrays) {
        own.submit(range(256), advance(1, inout(x)));
    }
    own.wait_all();
    for (const Numbers& x : arrays) {
        ASSERT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    }
    EXPECT_EQ(count_events(retired), 1U);
}

TEST_F(Failures, WithNoRetriesTheFirstFailureEndsTheJob) {
    Scheduler& own = start_built({steady, steady}, {.retries = 0});
    vgpu::inject({.after = 3});
    auto data = std::make_unique<Everything<>>(16 * items);
    EXPECT_TRUE(fails(own.parallel_for(data->x.size(), data->task(*this)), errc::device_failed,
                      {"retries"}));
    // The other device still has chunks of it, and must not touch this memory again.
    data.reset();
}

TEST_F(Failures, AFailedKernelNeverOverwritesPinnedInput) {
    Scheduler& own = start_built({steady, steady});
    vgpu::inject({.followers = Followers::run_anyway});
    auto data = pinned(items);
    own.submit(range(), data.task(*this)).wait();
    EXPECT_TRUE(data.exact());
}

TEST_F(Failures, AFailedDownloadIntoPinnedMemoryIsRetriedUnlessItOverwroteAnInput) {
    Scheduler& own = start_built({{}, {}, {}});
    auto y = own.pinned<std::uint32_t>(items);
    vgpu::inject({.stage = Stage::download});
    own.submit(range(), fill(0, out(y))).wait();
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i; }));
    vgpu::inject({.stage = Stage::download});
    EXPECT_TRUE(fails(own.submit(range(), advance(1, inout(y))), errc::data_lost, {"download"}));
}

TEST_F(Failures, ALargeTaskSurvivesAFailureHalfwayThroughItsDownload) {
    Scheduler& own = start_built({{}, {}, {}});
    Numbers x(16U << 20U);
    vgpu::inject({.stage = Stage::download, .after = 8});
    own.submit(range(x.size()), fill(0, out(x))).wait();
    vgpu::inject({.stage = Stage::download, .after = 8});
    own.submit(range(x.size()), advance(1, inout(x))).wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    own.wait_all();
    EXPECT_EQ(count_events(retired), 2U);
}

TEST_F(Failures, AHungDeviceIsAbandonedAndItsLateAwakeningHarmsNothing) {
    for (const Stage stage : {Stage::upload, Stage::kernel, Stage::download}) {
        survive({.stage = stage,
                 .trouble = stage == Stage::kernel ? Trouble::hang : Trouble::hang_in_call},
                {.hang_timeout = 500ms});
    }
}

TEST_F(Failures, TheDestructorReturnsWhileADeviceIsStuckInsideTheDriver) {
    may_leak = true;
    Scheduler& own = start_built({steady}, {.hang_timeout = 500ms});
    vgpu::inject({.trouble = Trouble::hang_in_call, .after = 1});
    auto data = std::make_unique<Everything<>>(items);
    EXPECT_TRUE(fails(own.parallel_for(items, data->task(*this)), errc::device_failed,
                      {"hang_timeout of 0.5 s"}));
    EXPECT_TRUE(fails(own.parallel_for(items, data->task(*this)), errc::device_failed));
    data.reset();
    scheduler.reset();
    vgpu::wake();
    std::this_thread::sleep_for(200ms);
}

TEST_F(Failures, AHangWhileDownloadingIntoPinnedMemoryLosesTheDataButKeepsTheStorage) {
    Scheduler& own = start_built({{}, {}}, {.hang_timeout = 500ms});
    vgpu::inject({.stage = Stage::download, .trouble = Trouble::hang});
    {
        auto data = pinned(items);
        EXPECT_TRUE(fails(own.submit(range(), data.task(*this)), errc::data_lost, {"hung"}));
    }
    vgpu::wake();
}

TEST_F(Failures, EvenWithoutATimeoutAStalledDeviceDoesNotHoldUpAJob) {
    for (const Trouble trouble : {Trouble::hang, Trouble::hang_in_call}) {
        Scheduler& own = start_built({steady, steady});
        vgpu::inject({.device = 0, .trouble = trouble, .after = 3});
        Everything data(2 * items);
        own.parallel_for(data.x.size(), data.task(*this)).wait();
        EXPECT_TRUE(data.exact());
        vgpu::wake();
    }
}

TEST_F(Failures, ADeviceWhoseCallsBlockLeavesTheWorkToTheOthers) {
    Gpu blocking = steady;
    blocking.enqueue_delay = 0.2;
    Everything data(2 * items);
    const Job job =
        start_built({blocking, steady, steady}).parallel_for(data.x.size(), data.task(*this));
    job.wait();
    EXPECT_TRUE(data.exact());
    EXPECT_LT(job.report().devices[0].items, items / 8);
}

TEST_F(Failures, ADeviceEventHandlersExceptionGoesToWaitAll) {
    Scheduler& own = start_built({steady, steady}, {.on_device_event = [](const DeviceEvent&) {
                                     throw std::domain_error("told");
                                 }});
    vgpu::inject({});
    Everything data(items);
    own.parallel_for(items, data.task(*this)).wait();
    EXPECT_THROW(own.wait_all(), std::domain_error);
}

} // namespace
} // namespace test
