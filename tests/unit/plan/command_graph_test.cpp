#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

struct Commanding : testing::Test {
    BatchId batch_on(DeviceId device, CommandId after = {}) {
        const BatchId id = graph.next_id();
        graph.add_batch(id, device);
        graph.follow(id, after);
        graph.seal(id);
        return id;
    }

    using Batches = nofail::vector<BatchId>;
    CommandGraph graph;
};

TEST_F(Commanding, ABatchFollowsAStartOnItsOwnDeviceAndAnEndOnAnother) {
    const BatchId first = batch_on(gpu0);
    const BatchId same = batch_on(gpu0, first);
    const BatchId other = batch_on(gpu1, first);
    EXPECT_EQ(graph.take_ready_batches(), Batches{first});
    graph.start(first);
    EXPECT_EQ(graph.take_ready_batches(), Batches{same});
    graph.succeed(first);
    EXPECT_EQ(graph.take_ready_batches(), Batches{other});
    graph.check_invariants();
}

TEST_F(Commanding, ATransferWaitsForAnEndEvenOnTheSameDevice) {
    const BatchId batch = batch_on(gpu0);
    const CommandId download = graph.add({{}, Command::Kind::download, gpu0, {}, {}}, {});
    graph.follow(download, batch);
    graph.seal(download);
    graph.start(batch);
    EXPECT_TRUE(graph.take_ready_commands().empty());
    graph.succeed(batch);
    EXPECT_EQ(graph.take_ready_commands().at(0).id, download);
}

TEST_F(Commanding, DroppingLeavesWhatHasStarted) {
    const BatchId running = batch_on(gpu0);
    const BatchId waiting = batch_on(gpu1, running);
    graph.start(running);
    EXPECT_EQ(graph.drop_unstarted(), Batches{waiting});
    EXPECT_TRUE(graph.succeed(running).has_value());
    EXPECT_TRUE(graph.empty());
}

} // namespace
} // namespace clsched::plan
