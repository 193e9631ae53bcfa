#include "devices/fixture.hpp"
#include "support/bare_checks.hpp"

namespace test {
namespace {

using BareArraysOnDevices = OnDevices;

TEST_F(BareArraysOnDevices, GiveTheResultOfOnePlainLaunch) {
    check_bare_calls(scheduler, true);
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
