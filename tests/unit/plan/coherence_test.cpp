#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

struct Cohering : testing::Test {
    static constexpr Region all{buffer, 0, 100};
    static constexpr Region half{buffer, 0, 50};

    Cohering() { coherence.add(all); }

    BatchId plan_write(DeviceId device, const Region& region) {
        const BatchId id = graph.next_id();
        graph.add_batch(id, device);
        coherence.plan_write(id, device, region);
        graph.seal(id);
        return id;
    }

    CommandGraph graph;
    Coherence coherence{graph};
};

TEST_F(Cohering, APlannedWriteLeavesOneCopyButConfirmsNothing) {
    plan_write(gpu0, half);
    EXPECT_EQ(coherence.missing_on(host_memory, {all}), Regions{half});
    EXPECT_EQ(coherence.sole_copies(all).at(0).device, gpu0);
    EXPECT_TRUE(coherence.away_from_host(buffer).empty());
    graph.drop_unstarted();
    coherence.restart_plan();
    EXPECT_TRUE(coherence.missing_on(host_memory, {all}).empty());
}

TEST_F(Cohering, OnlyBytesWithNoOtherCopyAreLostAndAWriteMendsThem) {
    const LossPtr loss = make_loss("gone");
    coherence.confirm_write(gpu0, all);
    coherence.confirm_copy(host_memory, half);
    coherence.confirm_discard(gpu0, all, loss);
    coherence.restart_plan();
    EXPECT_EQ(coherence.loss_of(half), nullptr);
    EXPECT_EQ(coherence.loss_of(all), loss);
    plan_write(gpu1, {buffer, 50, 100});
    EXPECT_EQ(coherence.loss_of(all), nullptr);
    coherence.check_invariants();
}

} // namespace
} // namespace clsched::plan
