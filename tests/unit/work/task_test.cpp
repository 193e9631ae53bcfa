#include "support/common.hpp"
#include "work/access.hpp"

#include <gtest/gtest.h>

namespace clsched::detail {
namespace {

TEST(Task, ALongOneKeepsItsOrderAndItsCopiesTheirOwnSteps) {
    const Program program("kernel void k() {}");
    const auto step = [&](std::size_t i) { return program.kernel(std::to_string(i))(); };
    const auto names_count_up_to = [](Task task, std::size_t count) {
        const auto& steps = Access::steps(task);
        return steps.size() == count && std::ranges::all_of(steps, [&](const Step& own) {
                   return own.kernel->name == std::to_string(&own - steps.data());
               });
    };
    std::vector<Task> tasks{step(0)};
    for (std::size_t i = 1; i < 200; ++i) {
        tasks.push_back(std::invoke(&Task::then, tasks.back(), step(i)));
    }
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        ASSERT_TRUE(names_count_up_to(tasks[i], i + 1)) << i;
    }
    Task twice = tasks.back().then(tasks.back()).over(5);
    EXPECT_EQ(std::ranges::count(Access::steps(twice), nullptr, &Step::range), 0);
    EXPECT_EQ(Access::steps(twice).at(399).kernel->name, "199");
}

} // namespace
} // namespace clsched::detail
