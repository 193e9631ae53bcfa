#pragma once

#include "support/basics.hpp"

namespace test {

struct OnDevices : testing::Test, Basics {
    /// Calls `body` with options for each device alone, and then for all together. Otherwise the
    /// first device to finish its build might be the only one tested.
    template <class Body>
    void everywhere(Body body) {
        for (const clsched::DeviceInfo& device : scheduler.devices()) {
            SCOPED_TRACE(device.name);
            body(clsched::JobOptions{.devices = device.index});
        }
        body(clsched::JobOptions{});
    }

    clsched::Scheduler scheduler;
};

} // namespace test
