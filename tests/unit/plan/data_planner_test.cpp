#include "planner_fixture.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace clsched::plan {
namespace {

struct DataPlanning : testing::Test {
    using Kind = Command::Kind;
    using Step = std::tuple<Kind, DeviceId, std::uint64_t>;

    DataPlanning() { data.add_buffer(buffer, 1024); }

    /// Admits a batch and runs it. Returns the commands that it needed, with their sizes.
    std::vector<Step> run(DeviceId device, const Footprint& footprint) {
        const BatchId batch = data.commands().next_id();
        data.admit({batch, device, {footprint}, {}, 0, 1U << 20U});
        const std::vector<Step> steps = run_commands();
        data.commands().start(data.commands().take_ready_batches().at(0));
        data.succeed(batch);
        data.check_invariants();
        return steps;
    }

    std::vector<Step> run_commands() {
        std::vector<Step> steps;
        for (std::size_t before = SIZE_MAX; before != steps.size();) {
            before = steps.size();
            for (const Command& command : data.commands().take_ready_commands()) {
                steps.emplace_back(command.kind, command.device, command.region.size());
                data.succeed(command.id);
            }
        }
        return steps;
    }

    DataPlanner data{2};
};

TEST_F(DataPlanning, AHaloGoesByWayOfTheHostAndOnlyOnce) {
    EXPECT_EQ(run(gpu0, writing(0, 512)), (std::vector<Step>{{Kind::allocate, gpu0, 1024}}));
    run(gpu1, writing(512, 1024));
    EXPECT_EQ(run(gpu0, reading(0, 520)),
              (std::vector<Step>{{Kind::download, gpu1, 8}, {Kind::upload, gpu0, 8}}));
    EXPECT_TRUE(run(gpu0, reading(0, 520)).empty());
}

TEST_F(DataPlanning, ANewPlanKnowsWhatALostDeviceTookAlong) {
    run(gpu0, writing(0, 512));
    const LossPtr loss = make_loss("gone");
    data.lose(gpu0, loss);
    EXPECT_EQ(data.state(), DataPlanner::State::invalid);
    data.drop_plan();
    data.restart_plan();
    EXPECT_EQ(data.epoch(), 2U);
    EXPECT_EQ(data.loss_of({reading(500, 600)}), loss);
    EXPECT_EQ(data.loss_of({reading(512, 600), writing(0, 512)}), nullptr);
}

TEST_F(DataPlanning, ADroppedBufferIsFreedWithoutADownload) {
    run(gpu0, writing(0, 512));
    data.drop_buffer(buffer);
    data.free_dropped();
    EXPECT_TRUE(data.take_freed().empty());
    EXPECT_EQ(run_commands(), (std::vector<Step>{{Kind::free, gpu0, 1024}}));
    EXPECT_EQ(data.take_freed().size(), 1U);
}

} // namespace
} // namespace clsched::plan
