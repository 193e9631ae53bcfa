// The whole planner, on random programs in the model machine. That checks every invariant after
// every event, and every committed result against a plain run in the order of submission.

#include "model_machine.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace test {
namespace {

using clsched::plan::Outcome;

class Planning : public testing::Test {
protected:
    static constexpr std::uint64_t cells = 24;
    static constexpr std::size_t buffers = 3;

    static model::Call random_call(std::mt19937& random) {
        model::Call call;
        call.count = random() % 2 == 0 ? cells : 1 + (random() % cells);
        const std::size_t buffer = random() % buffers;
        const auto view = [&](std::size_t which) {
            return model::View{which % buffers, random() % (cells - call.count + 1)};
        };
        const auto kind = random() % 10;
        if (kind >= 1 && kind < 7) {
            call.from = view(buffer + 1);
            call.halo = random() % 3;
        }
        if (kind >= 2) {
            call.to = view(buffer);
            call.in_place = random() % 2 == 0;
        }
        call.on_host = kind == 1 || kind == 2;
        call.split = !call.on_host && random() % 2 == 0;
        call.priority = random() % 8 == 0 ? static_cast<int>(random() % 3) : 0;
        return call;
    }

    /// The variable is for a longer run.
    static unsigned seeds() {
        const char* count = std::getenv("PLANNER_SEEDS"); // NOLINT(concurrency-mt-unsafe)
        return count == nullptr ? 60 : static_cast<unsigned>(std::stoul(count));
    }

    void run_programs(const model::Faults& faults) {
        for (unsigned seed = 0; seed < seeds(); ++seed) {
            SCOPED_TRACE(testing::Message() << "seed " << seed);
            std::mt19937 random(seed);
            // Every third machine has no room for all the Buffers.
            model::Machine machine(1 + (seed % 4), seed % 3 == 0 ? (2 * cells) + 4 : 100 * cells,
                                   seed);
            machine.faults = faults;
            for (std::size_t i = 0; i < buffers; ++i) {
                machine.add_buffer(cells);
            }
            ASSERT_NO_THROW(run_program(machine, random));
            for (const model::Machine::Job& job : machine.jobs()) {
                ++outcomes[job.outcome.value_or(Outcome::stopped)];
            }
            for (const auto& [path, count] : machine.paths) {
                paths[path] += count;
            }
        }
    }

    static void run_program(model::Machine& machine, std::mt19937& random) {
        for (int round = 0; round < 30; ++round) {
            const model::Call call = random_call(random);
            // Only a call that is repeated gets measured, and then shares batches.
            for (auto repeats = 1 + (random() % 4); repeats > 0; --repeats) {
                machine.submit(call);
            }
            for (auto events = random() % 25; events > 0 && machine.step();) {
                --events;
            }
        }
        machine.finish();
        machine.faults = {};
        for (std::size_t i = 0; i < buffers * cells; ++i) {
            machine.submit({.from = model::View{i / cells, i % cells}, .on_host = true});
        }
        machine.finish();
        machine.drop_buffers();
    }

    std::map<Outcome, unsigned> outcomes;
    std::map<std::string, unsigned> paths;
};

TEST_F(Planning, WithoutFaultsEveryJobIsDone) {
    run_programs({});
    EXPECT_EQ(outcomes.size(), 1U);
    EXPECT_GT(outcomes[Outcome::done], 0U);
    EXPECT_GT(paths["lose a race"], 0U);
}

TEST_F(Planning, BatchesThatAreGivenBackCostNoJob) {
    run_programs({.given_back = 0.1});
    EXPECT_EQ(outcomes.size(), 1U);
    EXPECT_GT(outcomes[Outcome::done], 0U);
    EXPECT_GT(paths["give_back"], 0U);
    EXPECT_GT(paths["refuse a download"], 0U);
}

TEST_F(Planning, RefusalsAndShortagesGiveNoWrongResult) {
    run_programs({.refused = 0.04, .no_memory = 0.1});
    for (const char* path : {"reject", "shrink", "poison", "cut_short", "refuse"}) {
        EXPECT_GT(paths[path], 0U) << path;
    }
}

TEST_F(Planning, CancelsGiveNoWrongResult) {
    run_programs({.cancel = 0.02});
    EXPECT_GT(outcomes[Outcome::stopped], 0U);
}

TEST_F(Planning, LostDevicesGiveNoWrongResult) {
    run_programs({.lost_device = 0.02});
    EXPECT_GT(outcomes[Outcome::input_lost], 0U);
}

TEST_F(Planning, AllFaultsAtOnceLeadToEveryOutcome) {
    run_programs({.lost_device = 0.15,
                  .given_back = 0.03,
                  .refused = 0.03,
                  .no_memory = 0.05,
                  .cancel = 0.01});
    for (const Outcome outcome :
         {Outcome::done, Outcome::stopped, Outcome::no_device, Outcome::out_of_retries,
          Outcome::faulty_kernel, Outcome::data_lost, Outcome::input_lost}) {
        EXPECT_GT(outcomes[outcome], 0U) << "outcome " << static_cast<int>(outcome);
    }
}

} // namespace
} // namespace test
