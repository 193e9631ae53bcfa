#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

struct KeptBuffers : WithCore {
    KeptBuffers() {
        const auto bytes = std::make_shared<std::array<std::byte, 256>>();
        state = std::make_shared<detail::BufferState>(
            plan::DataId{1000}, std::shared_ptr<std::byte>(bytes, bytes->data()), scheduler);
        core.buffers.add(state, bytes->size());
        Task task = add(1, out(numbers));
        auto& array =
            std::get<detail::ArrayArgument>(detail::Access::steps(task).at(0).arguments.at(1));
        array.object = state.get();
        array.data = bytes->data();
        start(task);
    }

    void run_command() {
        core.buffers.on_command_ended(*worker(first_gpu).commands.at(0), true);
        worker(first_gpu).commands.pop_front();
        finish();
    }

    std::shared_ptr<detail::BufferState> state;
};

TEST_F(KeptBuffers, TheHostsCopyOutlivesTheLastHandleUntilTheDevicesAreDone) {
    run_command();
    complete_on(first_gpu);
    const std::weak_ptr<std::byte> home = state->home;
    core.buffers.drop(std::exchange(state, nullptr)->id);
    finish();
    EXPECT_TRUE(core.buffers.in_use().empty());
    EXPECT_FALSE(home.expired());
    run_command();
    EXPECT_TRUE(home.expired());
}

TEST_F(KeptBuffers, ALostDevicesCommandIsShutOutAndItsEndIgnored) {
    retire(first_gpu);
    EXPECT_TRUE(worker(first_gpu).commands.at(0)->gate.closed());
    run_command();
    EXPECT_TRUE(worker(first_gpu).batches.empty());
}

} // namespace
} // namespace clsched::runtime
