#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

struct Allocating : testing::Test {
    static constexpr std::uint64_t part = 1024;

    Allocator::Room room_for(const Footprint& footprint, std::uint64_t budget) {
        const BatchId batch = graph.next_id();
        graph.add_batch(batch, gpu0);
        return allocator.room_for({batch, gpu0, {footprint}, {}, 0, budget});
    }

    void allocate(std::uint64_t number) {
        const Allocation allocation =
            allocator.next_allocation({buffer, number * part, (number + 1) * part});
        allocator.plan_allocate(graph.add({{}, {}, gpu0, allocation, {}}, {}), allocation,
                                UINT64_MAX);
    }

    CommandGraph graph;
    Allocator::Sizes sizes{{buffer, 100 * part}};
    Allocator allocator{graph, sizes};
};

TEST_F(Allocating, ABufferIsAllocatedWholeOnlyWhileThereIsPlenty) {
    EXPECT_EQ(room_for(reading(130, 140), 1000 * part).missing.at(0).size(), 100 * part);
    EXPECT_EQ(room_for(reading(130, 140), 10 * part).missing.at(0), (Region{buffer, 128, 256}));
}

TEST_F(Allocating, TheLeastRecentlyUsedMakesWay) {
    for (std::uint64_t number = 0; number < 3; ++number) {
        allocate(number);
    }
    constexpr std::uint64_t budget = 3 * part * 9 / 8;
    EXPECT_TRUE(room_for(reading(0, part), budget).missing.empty());
    const Allocator::Room room = room_for(reading(5 * part, 6 * part), budget);
    ASSERT_EQ(room.victims.size(), 1U);
    EXPECT_EQ(room.victims.front().region.begin, part);
    allocator.check_invariants();
}

TEST_F(Allocating, AnAllocationThatIsInTheWayIsDisplaced) {
    allocate(0);
    const Allocator::Room room = room_for(reading(part / 2, 2 * part), 10 * part);
    EXPECT_EQ(room.displaced.at(0).region.begin, 0U);
    EXPECT_TRUE(room.victims.empty());
}

} // namespace
} // namespace clsched::plan
