#include "core_fixture.hpp"

#include <gtest/gtest.h>

#include <random>

namespace clsched::runtime {
namespace {

struct Plans : WithCore {
    static std::shared_ptr<const Kernels> kernels_for(std::size_t steps) {
        return std::make_shared<Kernels>(steps, work::Target{{}, add_signature()});
    }

    /// All of a bound task that a device or the planner looks at, or the error.
    static auto facts_of(const auto& bind) {
        std::vector<std::uint64_t> numbers;
        try {
            const work::BoundTask task = bind();
            numbers = {task.indices.end, task.grain, task.size[0], task.offset[0]};
            for (const work::Array& array : task.arrays) {
                const plan::Footprint footprint = array.access.footprint({0, task.grain});
                numbers.insert(numbers.end(),
                               {reinterpret_cast<std::uintptr_t>(array.host), array.bytes(),
                                footprint.input().begin, footprint.input().end,
                                footprint.output().begin, footprint.output().end});
            }
            for (const work::Step& step : task.steps) {
                numbers.insert(numbers.end(),
                               {step.group[0], step.bindings[0].index, step.bindings[1].index});
            }
            return std::pair(numbers, task.values);
        } catch (const Error& error) {
            return std::pair(numbers, std::string(error.what()));
        }
    }
};

TEST_F(Plans, ARememberedCallIsBoundAsAFreshOneWouldBe) {
    const auto kernels = kernels_for(2);
    test::Numbers memory(256);
    std::mt19937 random(1);
    const auto step = [&] {
        const std::span array =
            std::span(memory).subspan(32 * (random() % 6), random() % 8 == 0 ? 32 : 64);
        // A negative number does not fit the parameter.
        const int number = static_cast<int>(random() % 20) - 1;
        return random() % 4 == 0 ? add(number, out(array)) : add(number, inout(array));
    };
    for (int i = 0; i < 2000; ++i) {
        Task task = step().then(step());
        const Call call{random() % 8 == 0 ? Range{64}.local(16) : Range{64},
                        detail::Access::steps(task), random() % 8 != 0};
        ASSERT_EQ(facts_of([&] { return plans.bind(call, kernels)->task; }), facts_of([&] {
                      return work::bind(call.range, call.steps, call.split, *kernels,
                                        configuration->limits);
                  }))
            << "call " << i;
    }
}

TEST_F(Plans, OnlyKernelsThatWereBoundBeforeAreGuessed) {
    Task task = add(1, inout(numbers));
    const Call call{64, detail::Access::steps(task)};
    EXPECT_EQ(plans.try_bind(call).active, nullptr);
    const auto kernels = kernels_for(1);
    plans.bind(call, kernels);
    EXPECT_EQ(plans.try_bind({32, call.steps}).kernels, kernels);
    EXPECT_EQ(plans.try_bind({65, call.steps, true}).active, nullptr) << "the array is too short";
}

TEST_F(Plans, TheApplicationsCodeIsNotKept) {
    const auto captured = std::make_shared<int>();
    {
        Task task = HostStep{[captured](std::span<std::uint32_t>) {}}(inout(numbers));
        plans.bind(
            {1, detail::Access::steps(task)},
            std::make_shared<Kernels>(1, work::Target{{}, work::function_signature("a step")}));
    }
    EXPECT_EQ(captured.use_count(), 1);
}

} // namespace
} // namespace clsched::runtime
