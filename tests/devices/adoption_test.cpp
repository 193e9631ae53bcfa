// An application's own contexts, buffer objects and events.

#include "support/application.hpp"

#include <boost/compute/buffer.hpp>
#include <boost/compute/event.hpp>

#include <atomic>

namespace test {
namespace {

using namespace clsched;

/// PoCL's `basic` device runs a command inside the call that enqueues it, and so cannot queue one
/// behind an event.
void on_each_device(const auto& body, const Options& options = {}) {
    for (const DeviceInfo& info : devices()) {
        if (!info.name.starts_with("basic") && !info.name.starts_with("cpu-minimal")) {
            SCOPED_TRACE(info.name);
            Application application(info, options);
            body(application);
        }
    }
}

constexpr std::size_t elements = 100'000;

TEST(Adoption, TheApplicationsKernelsAndJobsTakeTurnsByEventsWithNoCopy) {
    on_each_device([](Application& app) {
        const cl::Buffer memory = app.upload(counting(elements));
        const auto x = app.scheduler.adopt<std::uint32_t>(memory);
        EXPECT_EQ(x.size(), elements);
        Numbers wanted = counting(elements);
        std::vector<cl::Event> ended;
        for (std::uint32_t turn = 0; turn < 20; ++turn) {
            const cl::Event before = app.own_advance(memory, turn, ended);
            const Job job = app.scheduler.parallel_for(elements, app.advance(7, x),
                                                       {.devices = app.index, .after = {before}});
            ended = {cl::Event(job.event(app.context))};
            std::ranges::transform(wanted, wanted.begin(), [&](std::uint32_t own) {
                return advanced(advanced(own, turn), 7);
            });
        }
        ended.front().wait();
        EXPECT_EQ(app.download(memory), wanted);
        for (const DeviceTotals& device : app.scheduler.totals().devices) {
            EXPECT_EQ(device.bytes_up + device.bytes_down, 0);
        }
    });
}

TEST(Adoption, AKernelBehindAUserEventHoldsUpNoOtherJob) {
    on_each_device([](Application& app) {
        const cl::Buffer memory = app.upload(Numbers(64));
        const auto x = app.scheduler.adopt<std::uint32_t>(memory);
        const auto other = app.scheduler.buffer<std::uint32_t>(64);
        const auto run = [&](const auto& data, const std::vector<EventHandle>& after) {
            return app.scheduler.submit(64, app.advance(1, data),
                                        {.devices = app.index, .after = after});
        };
        std::uint32_t wanted = 0;
        for (int i = 0; i < 20; ++i, wanted = advanced(wanted)) {
            run(x, {}).wait();
        }
        cl::UserEvent gate(app.context);
        const cl::Event first = app.own_advance(memory, 1, {gate});
        const cl::Event second = app.own_advance(memory, 1);
        const Job job = run(x, {second});
        const cl::Event ended(job.event(app.context));
        EXPECT_TRUE(run(other, {}).wait_for(std::chrono::seconds(10)));
        EXPECT_EQ(job.status(), JobStatus::queued);
        gate.setStatus(CL_COMPLETE);
        ended.wait();
        EXPECT_EQ(app.download(memory), Numbers(64, advanced(advanced(advanced(wanted)))));
    });
}

TEST(Adoption, BoostComputesObjectsConvert) {
    on_each_device([](Application& app) {
        namespace compute = boost::compute;
        const cl::Buffer memory = app.upload(Numbers(8));
        const compute::context context(app.context());
        Scheduler scheduler({.contexts = {context}});
        const compute::event before(app.own_advance(memory, 1)());
        const auto x = scheduler.adopt<std::uint32_t>(compute::buffer(memory()));
        const Job job = scheduler.submit(8, app.advance(1, x), {.after = {before}});
        compute::event(job.event(context), false).wait();
        EXPECT_EQ(app.download(memory), Numbers(8, 4));
    });
}

TEST(Adoption, ResultsComeHomeFromAnyDeviceAndTheApplicationsChangesGoOut) {
    for (const bool check : {false, true}) {
        on_each_device(
            [](Application& app) {
                const cl::Buffer from = app.upload(counting(elements));
                const cl::Buffer to = app.upload(Numbers(elements));
                const auto x = app.scheduler.adopt<std::uint32_t>(from);
                const auto y = app.scheduler.adopt<std::uint32_t>(to());
                std::vector<Filter> filters(4);
                for (const DeviceInfo& device : app.scheduler.devices()) {
                    filters.insert(filters.begin(), 2, device.index);
                }
                for (const Filter& filter : filters) {
                    app.own_advance(from, 1).wait();
                    app.scheduler
                        .parallel_for(elements, app.blend(elements, x, y), {.devices = filter})
                        .wait();
                    const Numbers input = app.download(from);
                    EXPECT_TRUE(follows(app.download(to),
                                        [&](std::size_t i) { return blended(input, i); }));
                    EXPECT_EQ(x.read(), input);
                }
            },
            {.check = check});
    }
}

TEST(Adoption, WritesHostStepsAndReductionsReachTheObject) {
    on_each_device([](Application& app) {
        const cl::Buffer memory = app.upload(Numbers(8, 1));
        const auto bins = app.scheduler.adopt<std::uint32_t>(memory);
        bins.view(2, 2).write(Numbers{5, 6});
        EXPECT_EQ(app.download(memory), (Numbers{1, 1, 5, 6, 1, 1, 1, 1}));
        app.scheduler
            .submit(HostStep{[](std::span<std::uint32_t> own) { own[0] += own[2]; }}(inout(bins)))
            .wait();
        const Numbers x = counting(800);
        app.scheduler
            .parallel_for(x.size(), app.histogram(x, reduction(bins, std::plus{}, 0), 8),
                          {.devices = app.index})
            .wait();
        EXPECT_EQ(app.download(memory), (Numbers{106, 101, 105, 106, 101, 101, 101, 101}));
    });
}

TEST(Adoption, OneObjectIsOneBufferHoweverItIsReached) {
    on_each_device([](Application& app) {
        cl::Buffer memory = app.upload(counting(4096));
        const cl_buffer_region half{8192, 8192};
        const cl::Buffer part =
            memory.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &half);
        cl::UserEvent gate(app.context);
        const Job first = app.scheduler.submit(
            4096, app.advance(1, app.scheduler.adopt<std::uint32_t>(memory)), {.after = {gate}});
        const Job second =
            app.scheduler.submit(2048, app.advance(2, app.scheduler.adopt<std::uint32_t>(part)));
        EXPECT_FALSE(second.wait_for(std::chrono::milliseconds(50)));
        EXPECT_EQ(first.status(), JobStatus::queued);
        gate.setStatus(CL_COMPLETE);
        second.wait();
        EXPECT_TRUE(follows(app.download(memory), [](std::size_t i) {
            return i < 2048 ? advanced(i) : advanced(advanced(i), 2);
        }));
    });
}

TEST(Adoption, ItIsNeverEvictedAndIsReleasedOnceUnused) {
    on_each_device(
        [](Application& app) {
            const cl::Buffer memory = app.upload(counting(elements));
            {
                const auto x = app.scheduler.adopt<std::uint32_t>(memory);
                for (int i = 0; i < 6; ++i) {
                    const auto other = app.scheduler.buffer<std::uint32_t>(elements);
                    app.scheduler.submit(elements, app.affine(0, x, other));
                    app.scheduler.submit(elements, app.affine(0, other, x)).wait();
                }
            }
            EXPECT_TRUE(follows(app.download(memory), [](std::size_t i) { return i * 531441; }));
            EXPECT_TRUE(eventually([&] { return memory.getInfo<CL_MEM_REFERENCE_COUNT>() == 1; }));
        },
        {.memory_limit = 10 * elements});
}

TEST(Adoption, ItMayBeLargerThanTheMemoryLimit) {
    on_each_device(
        [](Application& app) {
            const cl::Buffer memory = app.upload(counting(elements));
            const auto x = app.scheduler.adopt<std::uint32_t>(memory);
            const auto y = app.scheduler.buffer<std::uint32_t>(elements);
            for (int i = 0; i < 4; ++i) {
                app.scheduler.parallel_for(elements, app.affine(0, x, y));
                app.scheduler.parallel_for(elements, app.affine(0, y, x)).wait();
                app.scheduler.parallel_for(elements, app.advance(0, x)).wait();
            }
            EXPECT_TRUE(follows(app.download(memory), [](std::size_t i) { return i * 531441; }));
        },
        {.memory_limit = 2 * elements});
}

TEST(Adoption, ItsBufferCannotBeWrittenOnceItsSchedulerHasEnded) {
    on_each_device([](Application& app) {
        const cl::Buffer memory = app.upload(Numbers(8));
        const auto x = Scheduler({.contexts = {app.context}}).adopt<std::uint32_t>(memory);
        EXPECT_TRUE(throws([&] { x.write(Numbers(8, 1)); }, errc::data_lost, {"buffer object"}));
    });
}

TEST(Adoption, TheCheckTakesAnUntypedOutputForWritten) {
    on_each_device(
        [](Application& app) {
            const cl::Buffer memory = app.upload(Numbers(4096));
            app.scheduler.parallel_for(4096, app.fill(0, app.scheduler.adopt<std::byte>(memory)))
                .wait();
            EXPECT_EQ(app.download(memory), counting(4096));
        },
        {.check = true});
}

TEST(Adoption, AFailedEventFailsTheJobAndThatFailsItsEvent) {
    on_each_device([](Application& app) {
        Numbers x(8, 1);
        cl::UserEvent gate(app.context);
        const Job job = app.scheduler.submit(8, app.advance(1, x), {.after = {gate}});
        const cl::Event ended(job.event(app.context));
        gate.setStatus(CL_OUT_OF_RESOURCES);
        EXPECT_TRUE(fails(job, errc::data_lost, {"an event that it was to follow has failed"}));
        EXPECT_TRUE(
            eventually([&] { return ended.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() < 0; }));
        EXPECT_EQ(x, Numbers(8, 1));

        cl::UserEvent never(app.context);
        const Job waiting = app.scheduler.submit(8, app.advance(1, x), {.after = {never}});
        waiting.cancel();
        EXPECT_TRUE(fails(waiting, errc::cancelled));
        never.setStatus(CL_COMPLETE);
    });
}

TEST(Adoption, WrongHandlesAndForeignContextsAreNamed) {
    on_each_device([](Application& app) {
        const auto refused = [](const auto& call, const char* part) {
            return throws([&] { static_cast<void>(call()); }, errc::invalid_argument, {part});
        };
        const auto adopt = [&](const auto& memory) {
            return [&] { return app.scheduler.adopt<std::uint32_t>(memory); };
        };
        const cl::Context other(app.device);
        EXPECT_TRUE(refused(adopt(cl::Buffer()), "null"));
        EXPECT_TRUE(refused(adopt(cl::Buffer(other, 0, 64)), "Options::contexts"));
        EXPECT_TRUE(refused(adopt(cl::Buffer(app.context, 0, 62)), "whole elements"));
        EXPECT_TRUE(
            refused(adopt(cl::Buffer(app.context, CL_MEM_HOST_NO_ACCESS, 64)), "host's access"));
        EXPECT_TRUE(
            refused(adopt(cl::Image2D(app.context, 0, {CL_RGBA, CL_FLOAT}, 4, 4)), "not an image"));
        EXPECT_TRUE(
            refused([] { return Scheduler({.contexts = {cl_context{}}}).totals(); }, "null"));
        EXPECT_TRUE(refused([&] { return Scheduler({.contexts = {other, app.context}}).totals(); },
                            "in two of"));
        if (app.device.getInfo<CL_DEVICE_TYPE>() == CL_DEVICE_TYPE_CPU) {
            const cl::Buffer memory(app.context, 0, 64);
            auto* const no_event = reinterpret_cast<cl_event>(memory());
            EXPECT_TRUE(refused(
                [&] {
                    return app.scheduler.submit(1, app.fill(1, nullptr), {.after = {no_event}});
                },
                "does not accept"));
        }
        Numbers x(8);
        cl::UserEvent foreign(other);
        EXPECT_TRUE(
            refused([&] { return app.scheduler.submit(8, app.fill(1, x), {.after = {foreign}}); },
                    "Options::contexts"));
        foreign.setStatus(CL_COMPLETE);
        const Job job = waited(app.scheduler.submit(8, app.fill(1, x)));
        EXPECT_TRUE(refused([&] { return job.event(other); }, "Options::contexts"));
    });
}

TEST(Adoption, AContextMayHoldSeveralDevices) {
    std::vector<cl::Device> together;
    for (const DeviceInfo& info : devices("portable")) {
        together.emplace_back(info.id, true);
    }
    if (together.empty()) {
        GTEST_SKIP() << "it needs PoCL, whose devices can share a context";
    }
    const cl::Context context(together);
    Numbers data = counting(elements);
    const cl::Buffer memory(context, CL_MEM_COPY_HOST_PTR, 4 * elements, data.data());
    Scheduler scheduler({.contexts = {context}});
    const auto x = scheduler.adopt<std::uint32_t>(memory);
    for (const DeviceInfo& device : scheduler.devices()) {
        scheduler.parallel_for(elements, Basics().advance(1, x), {.devices = device.index}).wait();
        std::ranges::transform(data, data.begin(), [](std::uint32_t own) { return advanced(own); });
    }
    Numbers found(elements);
    cl::CommandQueue(context, together.back())
        .enqueueReadBuffer(memory, CL_TRUE, 0, 4 * elements, found.data());
    EXPECT_EQ(found, data);
}

TEST(Tuning, DeviceInfoIsWhatTheDriverSays) {
    for (const DeviceInfo& info : devices()) {
        const cl::Device device(info.id, true);
        EXPECT_EQ(info.compute_units, device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
        EXPECT_EQ(info.largest_group, device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>());
        EXPECT_EQ(info.local_bytes, device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>());
        EXPECT_GE(info.largest_allocation, device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>());
        EXPECT_EQ(info.driver_version, device.getInfo<CL_DRIVER_VERSION>());
        EXPECT_TRUE(info.has("cl_khr_byte_addressable_store"));
        EXPECT_FALSE(info.has("cl_khr_byte") || info.has(""));
    }
}

TEST(Tuning, EachDeviceBuildsWithItsOwnOptions) {
    std::atomic<std::size_t> calls = 0;
    const Program program{R"(kernel void k(global const uint* x, global uint* y) {
            y[get_global_id(0)] = x[get_global_id(0) + AHEAD];
        })",
                          [&](const DeviceInfo& device) {
                              ++calls;
                              return "-D AHEAD=" + std::to_string(device.index);
                          }};
    Scheduler scheduler;
    const Numbers x = counting(elements + 16);
    Numbers y(elements);
    for (const DeviceInfo& device : scheduler.devices()) {
        scheduler.parallel_for(elements, program.kernel("k")(x, y), {.devices = device.index})
            .wait();
        EXPECT_TRUE(follows(y, [&](std::size_t i) { return i + device.index; }));
    }
    EXPECT_EQ(calls, scheduler.devices().size());
    const Program throwing{"",
                           [](const DeviceInfo&) -> std::string { throw std::range_error("no"); }};
    EXPECT_THROW(scheduler.submit(1, throwing.kernel("k")()), std::range_error);
}

TEST(Tuning, BuildingAheadGivesEachDevicesLog) {
    Scheduler scheduler;
    const Program program{
        "#if FIRST\n#error not here\n#endif\nkernel void k(global int* x) { *x = 1; }",
        [](const DeviceInfo& device) { return device.index == 0 ? "-D FIRST=1" : ""; }};
    const std::vector<BuildReport> reports = scheduler.build(program, 2);
    ASSERT_EQ(reports.size(), scheduler.devices().size());
    for (std::size_t i = 0; i < reports.size(); ++i) {
        EXPECT_EQ(reports[i].name, scheduler.devices()[i].name);
        EXPECT_EQ(reports[i].built, i > 0) << reports[i].log;
        EXPECT_EQ(reports[i].log.find("not here") != std::string::npos, i == 0);
    }
    EXPECT_TRUE(throws([&] { scheduler.build(program, 4); }, errc::invalid_argument));
    if (reports.size() == 1) {
        return;
    }
    std::vector<int> x(1);
    const Job job = waited(scheduler.submit({1, 1}, program.kernel("k")(x)));
    EXPECT_EQ(x[0], 1);
    for (const DeviceReport& device : job.report().devices) {
        EXPECT_NE(device.note, "it is still building");
    }
}

} // namespace
} // namespace test
