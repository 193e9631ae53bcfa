#include <clsched/library_step.hpp>

#include "devices/fixture.hpp"

namespace test {
namespace {

using clsched::in, clsched::inout, clsched::out, clsched::whole;

struct RealBuffers : OnDevices {};

TEST_F(RealBuffers, DataPassesFromDeviceToDeviceInEveryKindOfArgument) {
    // Longer than one piece of staging.
    constexpr std::size_t count = 3U << 19U;
    const auto table = scheduler.buffer(counting(16));
    const auto x = scheduler.buffer(counting(count));
    const auto y = scheduler.buffer<std::uint32_t>(count);
    const auto sum = scheduler.buffer(Numbers{5});
    Numbers ideal = counting(count);
    std::uint32_t ideal_sum = 5;
    everywhere([&](const clsched::JobOptions& options) {
        scheduler.parallel_for(
            count,
            everything(whole(table), inout(x), out(y), clsched::reduction(sum, std::plus{}, 0)),
            options);
        scheduler.parallel_for(count, blend(count, in(y).halo(1), out(x)), options);
        scheduler.submit(1, advance(1, inout(sum)), options);
        Numbers middle(count);
        for (std::size_t i = 0; i < count; ++i) {
            middle[i] = ideal[i] + (i % 16);
        }
        for (std::size_t i = 0; i < count; ++i) {
            ideal[i] = blended(middle, i);
        }
        ideal_sum = advanced(ideal_sum + (count * (count - 1) / 2));
    });
    EXPECT_TRUE(x.read() == ideal);
    EXPECT_EQ(sum.read(), Numbers{ideal_sum});
}

TEST_F(RealBuffers, ViewsSuitVectorTypesConstantPointersLibrariesAndKernelsThatCannotBeMoved) {
    const clsched::Program own{R"(
        kernel void add4(constant uint* add, global uint4* x) { x[get_global_id(0)] += add[1]; }
        #define MIRROR(name) kernel void name(global uint* x) { local uint t[4]; \
            t[get_local_id(0)] = x[get_global_id(0)]; barrier(CLK_LOCAL_MEM_FENCE); \
            x[get_global_id(0)] = t[3 - get_local_id(0)]; }
        MIRROR(mirror))"};
    const clsched::LibraryStep copy{[](const clsched::LibraryCall& call,
                                       const clsched::DeviceArray& from,
                                       const clsched::DeviceArray& to) {
        call.queue.enqueueCopyBuffer(from, to, 0, 0, 4 * to.size());
    }};
    everywhere([&](const clsched::JobOptions& options) {
        const auto all = scheduler.buffer(counting(1U << 20U));
        const auto part = all.view(1001, 4000);
        scheduler.parallel_for(1000, own.kernel("add4")(whole(all.view(9, 2)), inout(part)),
                               options);
        scheduler.parallel_for(clsched::Range{4000}.local(4), own.kernel("mirror")(inout(part)),
                               options);
        scheduler.parallel_for(4000, copy(in(part), out(all.view(6001, 4000))), options);
        EXPECT_TRUE(follows(all.read(), [](std::size_t i) {
            const std::size_t from = i > 6000 && i <= 10'000 ? i - 5000 : i;
            return from > 1000 && from <= 5000 ? 1001 + ((from - 1001) ^ 3U) + 10 : i;
        }));
    });
}

TEST_F(RealBuffers, TheCheckSeesABuffersCurrentContents) {
    clsched::Scheduler checking({.check = true});
    const auto x = checking.buffer<std::uint32_t>(4096);
    const auto y = checking.buffer<std::uint32_t>(4096);
    checking.parallel_for(4096, fill(0, out(x)));
    checking.parallel_for(4096, blend(4096, in(x).halo(1), out(y)));
    const Numbers ideal = counting(4096);
    EXPECT_TRUE(follows(y.read(), [&](std::size_t i) { return blended(ideal, i); }));
    EXPECT_TRUE(fails(checking.parallel_for(4096, blend(4096, in(x), out(y))),
                      clsched::errc::invalid_argument, {"read outside"}));
}

} // namespace
} // namespace test
