// An application's objects among several vendors' devices, and when its context fails.

#include "kernels/regions.hpp"
#include "support/application.hpp"
#include "virtual/fixture.hpp"

namespace test {
namespace {

using namespace clsched;

struct Adopting : OnVirtualGpus {
    /// The application has the first of them.
    Application& embed(const std::vector<Gpu>& gpus) {
        warm_pocl();
        vgpu::configure(gpus);
        app.emplace(devices().front(), Options{.on_device_event = [this](const DeviceEvent& event) {
                        const std::scoped_lock lock(events_mutex);
                        events.push_back(event);
                    }});
        memory = app->upload(wanted);
        x = app->scheduler.adopt<std::uint32_t>(memory);
        return *app;
    }

    void expect_advance(std::uint32_t add) {
        std::ranges::transform(wanted, wanted.begin(),
                               [&](std::uint32_t own) { return advanced(own, add); });
    }

    Job job_after(const cl::Event& event) {
        expect_advance(7);
        return app->scheduler.submit(wanted.size(), advance(7, *x),
                                     {.devices = app->index, .after = {event}});
    }

    cl::Event own_kernel(const std::vector<cl::Event>& after = {}) {
        expect_advance(1);
        return app->own_advance(memory, 1, after);
    }

    /// Returns a fifth job, since the first few go through the host to be timed. It is held up by
    /// the application's kernel, until `vgpu::wake`.
    Job chained_job() {
        for (int i = 0; i < 4; ++i) {
            job_after(own_kernel()).wait();
        }
        vgpu::inject({.trouble = Trouble::hang});
        return job_after(own_kernel());
    }

    Numbers wanted = counting(256);
    std::optional<Application> app;
    cl::Buffer memory;
    std::optional<Buffer<std::uint32_t>> x;

protected:
    void TearDown() override {
        vgpu::wake();
        x.reset();
        memory = {};
        app.reset();
        OnVirtualGpus::TearDown();
    }
};

TEST_F(Adopting, AWaitWhileTheDeviceOpensLosesNothing) {
    embed({steady});
    // The application's scheduler must have opened, or the hang might strike that one.
    app->scheduler.submit(wanted.size(), advance(1, *x)).wait();
    vgpu::inject({.stage = vgpu::Stage::queue, .trouble = Trouble::hang_in_call});
    Scheduler opening(app->with_context({}));
    ASSERT_TRUE(eventually([] { return vgpu::statistics(0).faults == 1; }));

    // Dropping a Buffer gives the device a command, so that the waiting thread stands in for it.
    static_cast<void>(opening.adopt<std::uint32_t>(app->upload(wanted)));
    const cl::Buffer other = app->upload(wanted);
    const Job job = opening.submit(wanted.size(), advance(7, opening.adopt<std::uint32_t>(other)));
    EXPECT_FALSE(job.wait_for(std::chrono::milliseconds(20)));
    vgpu::wake();
    ASSERT_TRUE(job.wait_for(std::chrono::seconds(60)));
    expect_advance(7);
    EXPECT_EQ(app->download(other), wanted);
}

TEST_F(Adopting, OtherVendorsTakeTheirShareAndTheResultComesHome) {
    wanted = counting(items);
    embed({vgpu::nvidia(steady), vgpu::amd(steady), steady});
    const cl::Buffer other = app->upload(Numbers(items));
    const auto y = app->scheduler.adopt<std::uint32_t>(other);
    app->scheduler.build(program);
    for (int turn = 0; turn < 3; ++turn) {
        const Job job =
            app->scheduler.parallel_for(range(), blend(items, *x, y), {.after = {own_kernel()}});
        cl::Event(job.event(app->context)).wait();
        EXPECT_TRUE(
            follows(app->download(other), [&](std::size_t i) { return blended(wanted, i); }));
        for (const DeviceReport& device : job.report().devices) {
            EXPECT_TRUE(turn > 0 || device.items > 0) << device.name;
        }
    }
}

TEST_F(Adopting, AKernelThatDoesNotBuildAtHomeSaysHowToRunIt) {
    embed({{.build_options = "-DAT_HOME"}, {}});
    const Kernel seven = Program{R"(
        #ifdef AT_HOME
        #error not here
        #endif
        kernel void k(global uint* x) { x[get_global_id(0)] = 7; })"}
                             .kernel("k");
    EXPECT_TRUE(fails(app->scheduler.parallel_for(wanted.size(), seven(*x)), errc::build_failed,
                      {"not here", "JobOptions::devices"}));
    app->scheduler.parallel_for(wanted.size(), seven(*x), {.devices = 1}).wait();
    EXPECT_EQ(app->download(memory), Numbers(wanted.size(), 7));
}

TEST_F(Adopting, AnotherDevicesFaultCostsNothing) {
    wanted = counting(items);
    embed({vgpu::nvidia(steady), vgpu::amd(steady)});
    app->scheduler.build(program);
    vgpu::inject({.device = 1});
    app->scheduler.parallel_for(range(), advance(3, *x)).wait();
    expect_advance(3);
    EXPECT_EQ(vgpu::statistics(1).faults, 1U);
    EXPECT_EQ(app->download(memory), wanted);
}

TEST_F(Adopting, TheOthersGoOnWhenTheApplicationsKernelHasKilledItsContext) {
    embed({vgpu::nvidia(steady), vgpu::amd(steady)});
    job_after(own_kernel()).wait();
    vgpu::inject({.device = 0});
    EXPECT_THROW(own_kernel().wait(), cl::Error);

    EXPECT_TRUE(fails(app->scheduler.submit(wanted.size(), advance(1, *x)), errc::data_lost,
                      {"adopted buffer", "CL_OUT_OF_RESOURCES"}));
    Everything data(items);
    app->scheduler.parallel_for(range(), data.task(*this)).wait();
    EXPECT_TRUE(data.exact());
    EXPECT_TRUE(eventually([&] { return count_events(DeviceEvent::Kind::retired) == 1; }));
    EXPECT_TRUE(throws([&] { static_cast<void>(x->read()); }, errc::data_lost));
    EXPECT_TRUE(throws([&] { static_cast<void>(app->scheduler.adopt<int>(memory)); },
                       errc::invalid_argument, {"the driver does not accept"}));
    EXPECT_EQ(vgpu::statistics(0).contexts, 1U);
}

TEST_F(Adopting, NoJobSucceedsOnOtherMemoryOnceItsDeviceHasComeBack) {
    for (const Filter& filter : {Filter(0), Filter(1)}) {
        embed({{}, {}});
        // The first fails while it runs, and the second while its result comes home.
        vgpu::inject({.device = 0,
                      .stage = filter.text() == "0" ? Stage::kernel : Stage::upload,
                      .error = CL_MEM_OBJECT_ALLOCATION_FAILURE});
        const auto overwrite = [&] {
            return app->scheduler.submit(wanted.size(), fill(5, *x), {.devices = filter});
        };
        EXPECT_TRUE(fails(overwrite(), errc::data_lost, {"adopt it again"}));
        EXPECT_TRUE(fails(overwrite(), errc::data_lost, {"adopt it again"}));
        Numbers one(1);
        app->scheduler.submit(1, fill(0, one), {.devices = 0}).wait();
        x = app->scheduler.adopt<std::uint32_t>(memory);
        overwrite().wait();
        EXPECT_TRUE(follows(app->download(memory), [](std::size_t i) { return i + 5; }));
    }
}

TEST_F(Adopting, OnNvidiaAJobIsQueuedBehindTheApplicationsKernel) {
    embed({vgpu::nvidia(), {}});
    const Job job = chained_job();
    cl::Event ended;
    EXPECT_TRUE(eventually([&] {
        ended = cl::Event(job.event(app->context));
        return ended.getInfo<CL_EVENT_COMMAND_TYPE>() != CL_COMMAND_USER;
    }));
    EXPECT_EQ(vgpu::statistics(0).kernels, 10U);
    const cl::Event last = own_kernel({ended});
    EXPECT_FALSE(job.wait_for(std::chrono::milliseconds(20)));
    vgpu::wake();
    last.wait();
    EXPECT_EQ(app->download(memory), wanted);
}

TEST_F(Adopting, ACancelledJobEndsOnlyWithItsTransfers) {
    for (const Stage stage : {Stage::download, Stage::upload}) {
        embed({{}, {}});
        Numbers y(wanted.size());
        const auto run = [&] {
            const Task read = affine(0, *x, y);
            const HostStep clear{[](std::span<std::uint32_t> own) { std::ranges::fill(own, 0); }};
            return stage == Stage::download
                       ? app->scheduler.submit(y.size(), read, {.devices = 1})
                       : app->scheduler.submit(y.size(), clear(out(*x)).then(read), {.devices = 0});
        };
        vgpu::inject({.device = 0, .stage = stage, .trouble = Trouble::hang});
        const Job job = run();
        ASSERT_TRUE(eventually([] { return vgpu::statistics(0).faults == 1; }));
        job.cancel();
        EXPECT_FALSE(job.wait_for(std::chrono::milliseconds(20)));
        vgpu::wake();
        EXPECT_TRUE(fails(job, errc::cancelled));

        const Numbers fives(y.size(), 5);
        app->queue.enqueueWriteBuffer(memory, CL_TRUE, 0, 4 * fives.size(), fives.data());
        app->scheduler.submit(y.size(), affine(0, *x, y), {.devices = 1}).wait();
        EXPECT_EQ(y, Numbers(y.size(), 15));
    }
}

TEST_F(Adopting, ALossOutlastsItsJobAndItsBuffer) {
    embed({{}});
    const auto again = [&] { return app->scheduler.adopt<std::uint32_t>(memory); };
    const Program broken{"kernel void k(global uint* y) { oops; }"};
    x.reset();
    {
        const Job job = app->scheduler.submit(wanted.size(), broken.kernel("k")(out(again())));
        ASSERT_TRUE(job.wait_for(std::chrono::seconds(60)));
    }
    Numbers y(wanted.size());
    app->scheduler.submit(y.size(), fill(0, y)).wait();
    EXPECT_TRUE(fails(app->scheduler.submit(y.size(), affine(0, again(), y)), errc::data_lost));
    EXPECT_TRUE(throws([&] { app->scheduler.wait_all(); }, errc::build_failed));
    app->scheduler.submit(y.size(), affine(0, again(), y)).wait();
    EXPECT_TRUE(follows(y, [](std::size_t i) { return 3 * i; }));
}

TEST_F(Adopting, RowOffsetsAreNotReadBeforeTheJobsEvents) {
    embed({steady, steady});
    constexpr std::size_t rows = 4096;
    Numbers offsets(rows + 1);
    const Numbers columns(2 * rows);
    const Numbers values(2 * rows, 5);
    const Numbers vector{3};
    Numbers y(rows);
    cl::UserEvent gate(app->context);
    const Kernel multiply = Program{kernels::regions}.kernel("csr_times_vector");
    const Job job = app->scheduler.parallel_for(rows, multiply(offsets, columns, values, vector, y),
                                                {.after = {gate}});
    std::ranges::generate(offsets, [next = 0U]() mutable { return 2 * next++; });
    gate.setStatus(CL_COMPLETE);
    job.wait();
    EXPECT_EQ(y, Numbers(rows, 30));
}

TEST_F(Adopting, AnyOfItsEventsFailsAJobAtOnce) {
    embed({{}});
    for (const std::size_t failing : {0U, 1U}) {
        std::array gates{cl::UserEvent(app->context), cl::UserEvent(app->context)};
        const Job job =
            app->scheduler.submit(wanted.size(), advance(1, *x), {.after = {gates[0], gates[1]}});
        gates.at(failing).setStatus(CL_OUT_OF_RESOURCES);
        EXPECT_TRUE(fails(job, errc::data_lost, {"CL_OUT_OF_RESOURCES"}));
    }
}

TEST_F(Adopting, ElsewhereItWaitsOnTheHost) {
    embed({vgpu::amd()});
    const Job job = chained_job();
    EXPECT_FALSE(job.wait_for(std::chrono::milliseconds(20)));
    EXPECT_EQ(job.status(), JobStatus::queued);
    vgpu::wake();
    job.wait();
    EXPECT_EQ(app->download(memory), wanted);
}

TEST_F(Adopting, AJobElsewhereThatFollowsAChainedOneFollowsItsEventsToo) {
    embed({vgpu::nvidia(), {}});
    const auto y = app->scheduler.buffer<std::uint32_t>(wanted.size());
    const auto z = app->scheduler.buffer<std::uint32_t>(wanted.size());
    for (int i = 0; i < 50; ++i) {
        vgpu::inject({.device = 0, .trouble = Trouble::hang, .after = i < 49 ? 2U : 0U});
        app->scheduler.submit(wanted.size(), affine(0, *x, y), {.after = {own_kernel()}});
        const Job later = app->scheduler.submit(
            wanted.size(), affine(0, y, z).then(affine(1, *x, z)), {.devices = 1});
        EXPECT_FALSE(i == 49 && later.wait_for(std::chrono::milliseconds(20)));
        vgpu::wake();
        later.wait();
        vgpu::heal();
    }
    EXPECT_TRUE(follows(z.read(), [&](std::size_t i) { return advanced(wanted[i]); }));
}

TEST_F(Adopting, AChainedJobFailsWithTheKernelBeforeIt) {
    embed({vgpu::nvidia(), {}});
    const Job job = chained_job();
    vgpu::inject({.device = 0});
    const Job next = job_after(own_kernel());
    const cl::Event ended(next.event(app->context));
    vgpu::wake();
    EXPECT_TRUE(fails(next, errc::data_lost));
    EXPECT_THROW(ended.wait(), cl::Error);
    // Its end may not have been seen before the context died.
    EXPECT_TRUE(job.wait_for(std::chrono::seconds(60)));
}

TEST_F(Adopting, ALoopOfTurnsIsExactWhereverItsEventsGo) {
    run_seeds("TURNS", 6, [&](unsigned seed, std::mt19937& random) {
        embed({seed % 3 == 0 ? vgpu::amd() : vgpu::nvidia(), {}});
        std::vector<cl::Event> ended;
        std::optional<cl::UserEvent> gate;
        for (int turn = 0; turn < 200; ++turn) {
            if (!gate && random() % 40 == 0) {
                ended.push_back(gate.emplace(app->context));
            }
            const cl::Event before = own_kernel(ended);
            expect_advance(7);
            const Job job = app->scheduler.parallel_for(
                wanted.size(), advance(7, *x),
                {.devices = random() % 30 == 0 ? Filter(1) : Filter(), .after = {before}});
            ended = {cl::Event(job.event(app->context))};
            if (gate && (random() % 4 == 0 || turn == 199)) {
                std::exchange(gate, std::nullopt)->setStatus(CL_COMPLETE);
            }
        }
        ended.front().wait();
        EXPECT_EQ(app->download(memory), wanted);
    });
}

} // namespace
} // namespace test
