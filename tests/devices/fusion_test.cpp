#include "devices/fixture.hpp"
#include "support/small_tasks.hpp"

namespace test {
namespace {

using Crowds = OnDevices;

TEST_F(Crowds, EachSmallTaskSeesItsOwnIdsScalarsAndArrays) {
    for (const clsched::DeviceInfo& device : scheduler.devices()) {
        SmallTasks tasks(scheduler, device.index);
        tasks.warm_up();
        for (const SmallTasks::Kind kind : SmallTasks::kinds) {
            EXPECT_TRUE(tasks.run(kind)) << device.name << ", kind " << static_cast<int>(kind);
        }
    }
}

} // namespace
} // namespace test
