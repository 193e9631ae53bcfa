#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

TEST(Catalog, TheLongestIdleSequenceIsDroppedWithItsProgram) {
    Catalog catalog(1);
    const auto enter = [&](std::size_t number) -> SequenceRecord& {
        Task task = Program(add_source, "-DN=" + std::to_string(number)).kernel("add")();
        bool is_new = false;
        return catalog.enter(detail::Access::steps(task), 1, is_new);
    };
    const work::ProgramId busy = enter(1000).key->front().first->id;
    const work::ProgramId oldest = enter(0).key->front().first->id;
    catalog.leave(enter(0));
    catalog.leave(*catalog.find(oldest)->sequences.begin()->second);
    for (std::size_t number = 1; number < tuning::idle_sequences_kept; ++number) {
        ASSERT_TRUE(catalog.leave(enter(number)).sequences.empty());
    }
    EXPECT_EQ(catalog.leave(enter(2000)).programs.at(0).first, oldest);
    EXPECT_EQ(catalog.find(oldest), nullptr);
    EXPECT_NE(catalog.find(busy), nullptr);
}

} // namespace
} // namespace clsched::runtime
