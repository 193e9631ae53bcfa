// Library steps, host steps, twins, and steps' own ranges, on real drivers.

#include <clsched/library_step.hpp>

#include "devices/fixture.hpp"
#include "support/environment.hpp"

#include <atomic>
#include <future>
#include <set>

namespace test {
namespace {

using clsched::Chunk, clsched::DeviceArray, clsched::errc, clsched::HostStep, clsched::in,
    clsched::inout, clsched::LibraryCall, clsched::LibraryDevice, clsched::LibraryStep,
    clsched::out, clsched::Range;
using Span = std::span<std::uint32_t>;
using ConstSpan = std::span<const std::uint32_t>;

struct Steps : OnDevices {};

/// A library of one kernel, which knows nothing of slices.
cl::Kernel make_doubler(const LibraryDevice& on) {
    cl::Program program(on.context,
                        "kernel void twice(global uint* x) { x[get_global_id(0)] *= 2; }");
    program.build("");
    return {program, "twice"};
}

void run_doubler(cl::Kernel& kernel, const LibraryCall& call, const DeviceArray& x) {
    kernel.setArg(0, static_cast<const cl::Buffer&>(x));
    cl::Event event;
    call.queue.enqueueNDRangeKernel(kernel, cl::NullRange, x.size(), 1, nullptr, &event);
    call.watch(event);
}

void advance_on_host(Chunk chunk, std::uint32_t add, Span x) {
    for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
        x[i] = advanced(x[i], add);
    }
}

TEST_F(Steps, ALibraryStepChainsWithKernelsAndIsSetUpOnceForEachDevice) {
    const auto setups = std::make_shared<std::atomic<std::size_t>>();
    const LibraryStep twice{[setups](const LibraryDevice& on) {
                                ++*setups;
                                return make_doubler(on);
                            },
                            run_doubler};
    everywhere([&](const clsched::JobOptions& options) {
        for (const bool split : {false, true}) {
            Numbers y(30'011);
            const auto middle = clsched::scratch<std::uint32_t>(y.size());
            const auto task = fill(5, middle)
                                  .then(twice(middle))
                                  .then(affine(1, middle, out(y)))
                                  .then(twice(inout(y)));
            (split ? scheduler.parallel_for(y.size(), task, options)
                   : scheduler.submit(y.size(), task, options))
                .wait();
            EXPECT_TRUE(follows(y, [](std::size_t i) { return 2 * advanced(2 * (i + 5)); }));
        }
    });
    EXPECT_EQ(*setups, scheduler.devices().size());
}

TEST_F(Steps, ALibrarySeesItsSliceAndHaloAtTheStartOfARealBuffer) {
    // y[i] = x[i - 1], by a copy between the two buffers.
    const LibraryStep shift{
        [](const LibraryCall& call, std::size_t by, const DeviceArray& x, const DeviceArray& y) {
            call.queue.enqueueCopyBuffer(x, y, 4 * (call.chunk.begin - by - x.first()), 0,
                                         4 * y.size());
        }};
    const Numbers x = counting(3'000'001);
    everywhere([&](const clsched::JobOptions& options) {
        Numbers y(x.size(), 7);
        const clsched::Job job = scheduler.parallel_for(Range{x.size() - 1}.offset(1),
                                                        shift(1, in(x).halo(1), out(y)), options);
        job.wait();
        EXPECT_GT(total(job, &clsched::DeviceReport::chunks), 1U);
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i == 0 ? 7 : i - 1; }));
    });
}

TEST_F(Steps, WhatALibraryThrowsFailsItsJobAndNoDevice) {
    Numbers x = counting(1000);
    const LibraryStep broken{
        [](const LibraryCall&, const DeviceArray&) { throw std::domain_error("no"); }};
    const clsched::Job job =
        scheduler.submit(x.size(), advance(1, inout(x)).then(broken(inout(x))));
    EXPECT_THROW(job.wait(), std::domain_error);
    EXPECT_EQ(total(job, &clsched::DeviceReport::failures), 0U);
    EXPECT_EQ(x, counting(1000));

    const LibraryStep unready{
        [](const LibraryDevice&) -> int { throw std::runtime_error("no plan for this"); },
        [](int&, const LibraryCall&, const DeviceArray&) {}};
    EXPECT_TRUE(fails(scheduler.submit(unready(inout(x))), errc::build_failed,
                      {"setup threw", "no plan for this"}));
    scheduler.submit(x.size(), advance(1, inout(x))).wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
}

TEST_F(Steps, AHostTaskIsOrderedByItsData) {
    const HostStep on_host{advance_on_host};
    std::string log;
    const HostStep note{
        [&](const std::string& name, ConstSpan x) { log += name + std::to_string(x[1]); }};
    Numbers x = counting(5000);
    scheduler.parallel_for(x.size(), advance(1, inout(x)));
    scheduler.submit(note(std::string("a="), in(x)));
    const clsched::Job job = scheduler.parallel_for(x.size(), on_host(2U, inout(x)));
    scheduler.submit(x.size(), advance(3, inout(x)));
    scheduler.submit(note(std::string(" b="), in(x)));
    scheduler.wait_all();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(advanced(i), 2), 3); }));
    EXPECT_EQ(log, "a=4 b=45");
    EXPECT_EQ(job.report().host.items, x.size());
    EXPECT_EQ(total(job, &clsched::DeviceReport::items), 0U);
}

TEST_F(Steps, AHostStepBetweenKernelsSeesTheirScratchAndOutputs) {
    const HostStep on_host{advance_on_host};
    const HostStep odd_ones{[](Chunk chunk, Span y) {
        for (std::size_t i = chunk.begin | 1U; i < chunk.end; i += 2) {
            y[i] = 0;
        }
    }};
    for (const bool split : {false, true}) {
        Numbers y(40'000);
        const auto middle = clsched::scratch<std::uint32_t>(y.size());
        const auto task = fill(0, middle)
                              .then(on_host(2U, middle))
                              .then(affine(1, middle, out(y)))
                              .then(odd_ones(out(y)));
        const clsched::Job job =
            split ? scheduler.parallel_for(y.size(), task) : scheduler.submit(y.size(), task);
        job.wait();
        EXPECT_TRUE(
            follows(y, [](std::size_t i) { return i % 2 == 1 ? 0 : advanced(advanced(i, 2)); }));
        EXPECT_EQ(job.progress(), 1);
    }
}

TEST_F(Steps, AHostStepThatThrowsEndsItsTaskAndThoseThatNeedIt) {
    Numbers x = counting(100);
    std::promise<void> go;
    const HostStep broken{[&](Span) {
        go.get_future().wait();
        throw std::domain_error("no");
    }};
    const clsched::Job job =
        scheduler.submit(x.size(), broken(inout(x)).then(advance(1, inout(x))));
    const clsched::Job next = scheduler.submit(x.size(), advance(1, inout(x)));
    go.set_value();
    EXPECT_TRUE(fails(next, errc::data_lost));
    EXPECT_THROW(job.wait(), std::domain_error);
    EXPECT_EQ(x, counting(100));
}

TEST_F(Steps, ACancelBetweenPhasesStartsNoMore) {
    Numbers x = counting(100);
    std::promise<void> started;
    std::promise<void> go;
    const HostStep pause{[&] {
        started.set_value();
        go.get_future().wait();
    }};
    const clsched::Job job = scheduler.submit(x.size(), pause().then(advance(1, inout(x))));
    started.get_future().wait();
    job.cancel();
    EXPECT_FALSE(job.wait_for(std::chrono::milliseconds(5))) << "its function is still running";
    go.set_value();
    EXPECT_TRUE(fails(job, errc::cancelled));
    EXPECT_EQ(x, counting(100));
}

TEST_F(Steps, AHostStepThatBlocksHoldsUpNoOtherAndMayNotWaitForJobs) {
    std::promise<void> go;
    const clsched::Job blocked = scheduler.submit(HostStep{[&] { go.get_future().wait(); }}());
    for (int i = 0; i < 20; ++i) {
        scheduler
            .submit(HostStep{[&] {
                EXPECT_TRUE(throws([&] { blocked.wait(); }, errc::would_deadlock));
                EXPECT_TRUE(throws([&] { scheduler.wait_all(); }, errc::would_deadlock));
            }}())
            .wait();
    }
    go.set_value();
    blocked.wait();
}

TEST_F(Steps, ATwinHandlesEveryKindOfArgument) {
    const auto twin =
        everything.with_twin([](Chunk chunk, ConstSpan table, Span x, Span y, Span sum) {
            for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
                y[i] = x[i] + table[i % 16];
                x[i] = advanced(x[i]);
                sum[0] += static_cast<std::uint32_t>(i);
            }
        });
    const Numbers table = counting(16);
    for (const char* filter : {"host", "all", "!host"}) {
        Numbers x = counting(60'000);
        Numbers y(x.size());
        std::uint32_t sum = 5;
        const clsched::Job job = scheduler.parallel_for(
            x.size(),
            twin(clsched::whole(table), inout(x), out(y), clsched::reduction(sum, std::plus{}, 0)),
            {.devices = filter});
        job.wait();
        EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i + (i % 16); }));
        EXPECT_EQ(sum, 5 + (60'000U / 2 * 59'999U));
        const std::uint64_t on_host = job.report().host.items;
        EXPECT_EQ(on_host + total(job, &clsched::DeviceReport::items), x.size());
        // With both allowed, a device may win every chunk.
        if (filter != std::string("all")) {
            EXPECT_EQ(on_host, filter == std::string("host") ? x.size() : 0);
        }
    }
    Numbers x(1);
    EXPECT_TRUE(throws([&] { scheduler.submit(1, advance(1, inout(x)), {.devices = "host"}); },
                       errc::no_device, {"advance has no twin"}));
}

TEST_F(Steps, ATwinDoesNotHideAKernelThatDoesNotBuild) {
    Numbers x(10);
    const auto broken =
        clsched::Program{"kernel void k(uint a, global uint* x) { oops }"}.kernel("k").with_twin(
            advance_on_host);
    EXPECT_TRUE(fails(scheduler.parallel_for(x.size(), broken(1U, inout(x))), errc::build_failed,
                      {"oops"}));
}

TEST_F(Steps, EachStepOfASubmittedTaskMayHaveItsOwnRange) {
    everywhere([&](const clsched::JobOptions& options) {
        Numbers x(1000);
        const auto task = fill(0, out(x))
                              .then(advance(1, inout(x)).over(Range{300}.offset(100)))
                              .then(advance(2, inout(x)).over(0));
        scheduler.submit(x.size(), task, options).wait();
        EXPECT_TRUE(
            follows(x, [](std::size_t i) { return i >= 100 && i < 400 ? advanced(i) : i; }));
        EXPECT_TRUE(throws([&] { scheduler.parallel_for(x.size(), task); }, errc::invalid_argument,
                           {"use submit"}));
        EXPECT_TRUE(throws([&] { scheduler.submit(task); }, errc::invalid_argument,
                           {"'fill' has no range"}));
    });
}

TEST_F(Steps, WorkItemFunctionsAnswerForAnOffsetAsTheStandardSays) {
    const clsched::Kernel look = clsched::Program{R"(
        kernel void look(ulong4 offset, ulong4 size, uint dimensions, global uint* tally) {
            const ulong offsets[3] = {offset.x, offset.y, offset.z};
            const ulong sizes[3] = {size.x, size.y, size.z};
            bool right = get_work_dim() == dimensions;
            ulong linear = 0;
            for (int d = 2; d >= 0; --d) {
                const ulong own = get_group_id(d) * get_local_size(d) + get_local_id(d);
                right &= get_global_offset(d) == offsets[d] && get_global_size(d) == sizes[d] &&
                         get_global_id(d) == offsets[d] + own && own < sizes[d];
                linear = linear * sizes[d] + own;
            }
            atomic_add(&tally[0], right);
            atomic_add(&tally[1], (uint)linear);
        })"}
                                     .kernel("look");
    struct Four {
        std::uint64_t x, y, z, w;
    };
    const auto expect = [&](const Range& range, Four offset, Four size, unsigned dimensions) {
        std::array<std::uint32_t, 2> tally{};
        scheduler
            .parallel_for(range.local(4).offset(offset.x, offset.y, offset.z),
                          look(offset, size, dimensions, clsched::reduction(tally, std::plus{}, 0)))
            .wait();
        const std::uint64_t count = size.x * size.y * size.z;
        EXPECT_EQ(tally[0], count);
        EXPECT_EQ(tally[1], static_cast<std::uint32_t>(count * (count - 1) / 2));
    };
    expect({4000}, {(1U << 31U) - 1, 0, 0, 0}, {4000, 1, 1, 0}, 1);
    expect({4000}, {(1ULL << 40U) + 77, 0, 0, 0}, {4000, 1, 1, 0}, 1);
    expect({8, 500}, {8'000'001, 7'654'321, 0, 0}, {8, 500, 1, 0}, 2);
    expect({4, 3, 200}, {262'143, 131'077, 200'003, 0}, {4, 3, 200, 0}, 3);
    // Too long for its offset to travel with the launch.
    expect({4, 1, 1U << 17U}, {1, 2, 3, 0}, {4, 1, 1U << 17U, 0}, 3);
}

TEST_F(Steps, AnOffsetMovesTheSlicesAndLeavesTheRestAlone) {
    const WithoutAnalyser trusting;
    everywhere([&](const clsched::JobOptions& options) {
        const Numbers x = counting(100'000);
        for (const bool split : {false, true}) {
            Numbers y(x.size(), 9);
            const Range range = Range{70'000}.offset(12'345);
            const auto task = affine(1, in(x).stride(1), out(y).stride(1));
            (split ? scheduler.parallel_for(range, task, options)
                   : scheduler.submit(range, task, options))
                .wait();
            EXPECT_TRUE(follows(
                y, [](std::size_t i) { return i >= 12'345 && i < 82'345 ? advanced(i) : 9; }));
        }
    });
    Numbers y(10);
    EXPECT_TRUE(fails(scheduler.submit(Range{4}.offset(1, 1), fill(0, out(y))),
                      errc::invalid_argument, {"more dimensions"}));
    EXPECT_TRUE(fails(scheduler.parallel_for(Range{8}.offset(1), fill(0, out(y))),
                      errc::invalid_argument, {".stride(k)"}));
}

} // namespace
} // namespace test
