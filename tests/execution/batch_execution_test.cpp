#include "device/execution/batch_execution.hpp"
#include "fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::device {
namespace {

struct Executions : OnADevice {
    Lines run(const std::shared_ptr<Batch>& batch) {
        BatchExecution execution(batch, resources);
        EXPECT_TRUE(test::eventually([&] {
            Predecessors none;
            execution.advance(none);
            return execution.is_over();
        }));
        return std::exchange(news->lines, {});
    }

    test::Numbers x = test::counting(256);
    Range range = Range{256}.local(64);
};

TEST_F(Executions, OnlyTheChunksOfAttemptsThatAreNotStaleChange) {
    const auto batch = batch_of(range, advance(1, inout(x)), {{64, 128}, {192, 256}});
    batch->attempts[1].gate.close();
    EXPECT_EQ(run(batch), Lines{"skipped"});
    EXPECT_TRUE(test::follows(x, [](std::size_t i) { return i / 64 == 1 ? (3 * i) + 1 : i; }));
}

TEST_F(Executions, ABatchWaitsItsTurnForMemory) {
    BatchExecution execution(batch_of(range, advance(1, inout(x)), {{0, 256}}), resources);
    Predecessors before;
    before.have_leased = false;
    EXPECT_FALSE(execution.advance(before));
    EXPECT_FALSE(before.have_sent);
    EXPECT_EQ(resources.memory.allocated(), 0U);
}

TEST_F(Executions, OneOfABrokenEpochIsGivenBackUntouched) {
    const auto batch = batch_of(range, advance(1, inout(x)), {{0, 256}});
    batch->epoch = resources.broken_epoch = 3;
    EXPECT_EQ(run(batch), Lines{"gave back"});
    batch->epoch = 4;
    EXPECT_EQ(run(batch), Lines{"delivered"});
    EXPECT_TRUE(test::follows(x, [](std::size_t i) { return (3 * i) + 1; }));
}

TEST_F(Executions, ARangeMayBeSplitAlongAnyAxis) {
    const Kernel where = Program(R"(kernel void where(global uint* y) {
        y[get_global_id(0) * get_global_size(1) + get_global_id(1)] =
            1000 * get_group_id(0) + 100 * get_num_groups(0) + get_global_id(1);
    })")
                             .kernel("where");
    Range grid = Range{16, 8}.local(2, 4);
    detail::Access::set_split_axis(grid, 0);
    test::Numbers y(128);
    EXPECT_EQ(run(batch_of(grid, where(out(y)), {{4, 10}})), Lines{"delivered"});
    EXPECT_TRUE(test::follows(y, [](std::size_t i) {
        return i >= 32 && i < 80 ? (1000 * (i / 16)) + 800 + (i % 8) : 0;
    }));
}

} // namespace
} // namespace clsched::device
