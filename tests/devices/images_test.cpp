#include "devices/fixture.hpp"
#include "support/image_checks.hpp"

namespace test {
namespace {

struct DeviceImages : OnDevices, ImageChecks {};

TEST_F(DeviceImages, AreCutBetweenRowsInHostMemoryAndInBuffers) {
    everywhere([&](const clsched::JobOptions& options) {
        check_filter(scheduler, options);
        check_partial_writes(scheduler, options);
    });
}

TEST_F(DeviceImages, AreOfEveryKindAndTakeSamplers) {
    everywhere([&](const clsched::JobOptions& options) {
        check_kinds(scheduler, options);
        check_samplers(scheduler, options);
    });
}

} // namespace
} // namespace test
