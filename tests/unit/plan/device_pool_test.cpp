#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

using Pooling = TwoDevices;

TEST_F(Pooling, ADeviceThatIsNotUpHasNoCapacity) {
    planner.devices().set_health(gpu0, Health::recovering);
    EXPECT_EQ(planner.devices().with_capacity(), nofail::set<DeviceId>{gpu1});
}

TEST_F(Pooling, ABudgetGrowsBackAfterAPauseThatLengthensIfThatWasWrong) {
    DevicePool& pool = planner.devices();
    constexpr Seconds pause = 1.1 * tuning::first_budget_pause;
    pool.shrink_budget(gpu0, 1000, 0);
    pool.restore_budget(gpu0, pause / 2);
    EXPECT_EQ(pool[gpu0].budget, 500U);
    pool.restore_budget(gpu0, pause);
    EXPECT_EQ(pool[gpu0].budget, 1000U);
    pool.shrink_budget(gpu0, 1000, 10);
    pool.restore_budget(gpu0, 10 + pause);
    EXPECT_EQ(pool[gpu0].budget, 500U);
}

} // namespace
} // namespace clsched::plan
