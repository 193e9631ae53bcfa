#include "device/worker.hpp"

#include <gtest/gtest.h>

namespace test {
namespace {

// Work is handed over outside the planner's lock, so a shutdown can overtake it.
TEST(Worker, WorkThatArrivesAfterItsEndDoesNotKeepItAlive) {
    namespace device = clsched::device;
    auto worker = device::make_worker(device::DeviceProperties{}, device::Settings{}, nullptr);
    auto command = std::make_shared<device::Command>();
    const std::weak_ptr<device::Worker> worker_left = worker;
    const std::weak_ptr<device::Command> command_left = command;
    worker->join(0);
    worker->run(std::move(command));
    worker = nullptr;
    EXPECT_TRUE(worker_left.expired());
    EXPECT_TRUE(command_left.expired());
}

} // namespace
} // namespace test
