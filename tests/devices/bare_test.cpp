#include "devices/fixture.hpp"
#include "support/bare_checks.hpp"

namespace test {
namespace {

using BareArraysOnDevices = OnDevices;

TEST_F(BareArraysOnDevices, GiveTheResultOfOnePlainLaunch) {
    check_bare_calls(scheduler, true);
}

TEST_F(BareArraysOnDevices, AWavefrontOfSmallLaunchesThatAllDifferStaysRightOnceItIsNotPlanned) {
    const clsched::Kernel kernel = clsched::Program{R"(
        kernel void k(global uint* cost, global uint* m, global uint* last, int n, int diagonal) {
            int x = 1 + get_global_id(0), y = diagonal - x;
            m[y * n + x] = cost[y * n + x] + max(m[y * n + x - 1], m[max(y - 1, 0) * n + x]);
            last[x] = diagonal;
        })"}
                                       .kernel("k");
    constexpr std::size_t n = 400;
    const Numbers cost = counting(n * n);
    Numbers wanted = cost;
    Numbers last(n + 1, 7);
    const auto costs = scheduler.buffer(cost);
    const auto resident = scheduler.buffer(cost);
    for (std::size_t diagonal = 2; diagonal <= n; ++diagonal) {
        scheduler.parallel_for(clsched::Range{diagonal - 1}.local(1),
                               kernel(costs, resident, last, n, diagonal));
        for (std::size_t x = 1; x < diagonal; ++x) {
            const std::size_t at = ((diagonal - x) * n) + x;
            wanted[at] = cost[at] + std::max(wanted[at - 1], wanted[at - n]);
        }
    }
    const clsched::Job job = waited(scheduler.parallel_for(clsched::Range{n - 2}.local(1),
                                                           kernel(costs, resident, last, n, n)));
    EXPECT_EQ(resident.read(), wanted);
    EXPECT_TRUE(follows(last, [](std::size_t i) { return i % n == 0 ? 7 : n; }));
    std::uint64_t chunks = 0;
    for (const clsched::DeviceReport& device : job.report().devices) {
        chunks += device.chunks;
    }
    EXPECT_EQ(chunks, 1);
}

TEST_F(BareArraysOnDevices, FollowTheBranchesOfEachDevicesPreprocessor) {
    const clsched::Kernel kernel = clsched::Program{R"(
        #if defined(__NV_CL_C_VERSION) || __OPENCL_VERSION__ > 120
        #define AHEAD 900
        #else
        #define AHEAD 0
        #endif
        kernel void k(global const uint* x, global uint* y) {
            y[get_global_id(0)] = x[get_global_id(0) + AHEAD] - AHEAD;
        })"}
                                       .kernel("k");
    const Numbers x = counting(100'900);
    everywhere([&](const clsched::JobOptions& options) {
        Numbers y(100'000);
        scheduler.parallel_for(y.size(), kernel(x, y), options).wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i; }));
    });
}

} // namespace
} // namespace test
