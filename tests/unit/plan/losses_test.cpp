#include "planner_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::plan {
namespace {

constexpr Region some_bytes{buffer, 0, 100};

TEST(LossRecord, AnOverwriteMendsOnlyWhatEarlierJobsLeft) {
    Losses losses;
    const LossPtr loss = make_loss("the fifth job");
    losses.add(some_bytes, loss, 5);
    losses.overwrite(some_bytes, 4);
    EXPECT_EQ(losses.find(some_bytes), loss);
    losses.overwrite(some_bytes, 6);
    EXPECT_EQ(losses.size(), 0U);
}

TEST(LossRecord, ManyEarlierJobsThatFailLaterDoNotPushALossOut) {
    Losses losses;
    for (std::uint64_t order = 1; order < tuning::most_losses_per_byte; ++order) {
        losses.add(some_bytes, make_loss("an early job"), order);
    }
    const LossPtr latest = make_loss("the latest job");
    losses.add(some_bytes, latest, 100);
    losses.add(some_bytes, make_loss("an early job that took long"), 50);
    losses.overwrite(some_bytes, 60);
    EXPECT_EQ(losses.find(some_bytes), latest);
}

} // namespace
} // namespace clsched::plan
