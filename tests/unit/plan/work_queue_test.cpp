#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

struct Queueing : TwoDevices {
    std::shared_ptr<Job> add(int priority, std::uint64_t units) {
        const auto added = std::make_shared<Job>();
        added->spec = spec(units);
        added->spec.priority = priority;
        added->lane = &planner.costs().lane_for(added->spec);
        added->waiting.push_back({0, units});
        queue.update(added);
        return added;
    }

    WorkQueue queue;
};

TEST_F(Queueing, PriorityGoesFirstAcrossLanesAndThenAge) {
    const auto old = add(0, 1);
    const auto young = add(0, 1'000'000);
    const auto urgent = add(1, 1000);
    for (const auto& next : {urgent, old, young}) {
        EXPECT_EQ(queue.head(), next.get());
        queue.remove(*next);
    }
    EXPECT_EQ(queue.head(), nullptr);
}

TEST_F(Queueing, AJobThatHasHadATurnMakesWay) {
    const auto first = add(0, 1000);
    const auto second = add(0, 1000);
    queue.charge(first, 0.01);
    EXPECT_EQ(queue.head(), second.get());
}

} // namespace
} // namespace clsched::plan
