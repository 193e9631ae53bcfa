#include "device/worker.hpp"

#include <gtest/gtest.h>

namespace test {
namespace {

// Work is handed over outside the planner's lock, so a shutdown can overtake it.
TEST(Worker, WorkThatArrivesAfterItsEndDoesNotKeepItAlive) {
    namespace device = clsched::device;
    auto worker = std::make_shared<device::Worker>(device::Facts{}, device::Settings{}, nullptr);
    auto errand = std::make_shared<device::Errand>();
    const std::weak_ptr<device::Worker> worker_left = worker;
    const std::weak_ptr<device::Errand> errand_left = errand;
    worker->join(0);
    worker->run(std::move(errand));
    worker = nullptr;
    EXPECT_TRUE(worker_left.expired());
    EXPECT_TRUE(errand_left.expired());
}

} // namespace
} // namespace test
