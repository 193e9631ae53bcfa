#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

using Watchdog = WithCore;

TEST_F(Watchdog, ADeviceIsRetiredTriedAndRejoinsAndTheApplicationIsTold) {
    std::vector<DeviceEvent::Kind> events;
    configuration->options.on_device_event = [&](const DeviceEvent& event) {
        events.push_back(event.kind);
    };
    retire(first_gpu);
    core.health.check(core.health.next_check(), {});
    EXPECT_TRUE(core.devices.totals().devices[0].retired);
    core.health.on_opened(first_gpu);
    EXPECT_FALSE(core.devices.totals().devices[0].retired);
    EXPECT_EQ(core.health.next_check(), plan::never);
    scheduler->host->close();
    EXPECT_EQ(events, (std::vector{DeviceEvent::Kind::retired, DeviceEvent::Kind::rejoined}));
}

TEST_F(Watchdog, ASilentDeviceGetsNoNewWorkerWhileItsDriverHoldsTheOld) {
    configuration->options.hang_timeout = std::chrono::seconds(1000);
    EXPECT_EQ(core.health.next_check(), plan::never);
    const Job job = start(add(1, inout(numbers)));
    worker(first_gpu).in_driver = true;
    core.health.check(core.health.next_check(), {});
    finish();
    EXPECT_TRUE(test::throws([&] { job->wait(); }, errc::device_failed, {"it hung"}));
    core.health.check(core.health.next_check(), {});
    EXPECT_EQ(workers[first_gpu].size(), 1U);
    worker(first_gpu).in_driver = false;
    core.health.check(core.health.next_check(), {});
    EXPECT_EQ(workers[first_gpu].size(), 2U);
}

} // namespace
} // namespace clsched::runtime
