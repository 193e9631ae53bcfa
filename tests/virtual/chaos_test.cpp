// Both tests run briefly by default. docs/failures.md gives the variables that make them long.

#include "virtual/fixture.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <random>

namespace test {
namespace {

using namespace clsched;

struct Chaos : OnVirtualGpus {
    /// A job, and a second one that reads what the first writes.
    struct Pair {
        std::function<testing::AssertionResult()> exact;
        Numbers copy;
        Job first;
        Job second;
        bool pinned = false;
        bool cancelled = false;
        std::atomic<int> ends = 0;
    };

    template <class T>
    T pick(std::initializer_list<T> choices) {
        return *(choices.begin() + (random() % choices.size()));
    }

    void start_anew() {
        // Without a watchdog nothing may hang, and brief jobs take the short path.
        has_watchdog = random() % 2 == 0;
        std::vector<Gpu> gpus(4);
        for (Gpu& gpu : gpus) {
            gpu.items_per_second = pick({2e7, 1e8});
            gpu.is_cpu = random() % 5 == 0;
            gpu.callbacks =
                pick({vgpu::Callbacks::prompt, vgpu::Callbacks::late, vgpu::Callbacks::dropped});
            gpu.free_memory = pick<std::uint64_t>({1U << 20U, 1U << 30U, 1U << 30U});
            gpu.shortage = pick({vgpu::Shortage::at_creation, vgpu::Shortage::at_first_enqueue,
                                 vgpu::Shortage::in_the_event});
        }
        // So that no job is too large for all of them.
        gpus[0].free_memory = 1U << 30U;
        start(gpus, {.exec_queues = pick({1, 1, 2}),
                     .hang_timeout = std::chrono::milliseconds(has_watchdog ? 250 : 0),
                     .completion = pick({Completion::callback, Completion::poll})});
    }

    void inject() {
        using enum vgpu::Followers;
        using enum vgpu::FailureCallback;
        vgpu::inject({.stage = pick({Stage::upload, Stage::kernel, Stage::download}),
                      .trouble = has_watchdog && random() % 20 == 0
                                     ? pick({Trouble::hang, Trouble::hang_in_call})
                                     : pick({Trouble::failure, Trouble::failure, Trouble::refusal}),
                      .after = random() % 12,
                      .error = pick({-4, -5, -5, -36, -9999}),
                      .followers = pick({fail, run_anyway, stay_queued}),
                      .callback = pick({with_error, with_success, never}),
                      .kills_context = random() % 12 == 0});
    }

    template <class Vector>
    void submit(Pair& pair, const std::shared_ptr<Everything<Vector>>& data) {
        const Task task = data->task(*this);
        const Range whole_range = range(data->x.size());
        pair.first = random() % 2 == 0 ? scheduler->submit(whole_range, task)
                                       : scheduler->parallel_for(whole_range, task);
        pair.copy.resize(data->x.size());
        pair.second = scheduler->parallel_for(whole_range, affine(1, in(data->x), out(pair.copy)));
        pair.exact = [data] { return data->exact(); };
    }

    /// Returns how the job ended, by the name of its error.
    static std::string outcome_of(const Job& job) {
        try {
            job.wait();
            return "exact";
        } catch (const Error& error) {
            return error.code().message();
        }
    }

    void judge(Pair& pair) {
        const std::string first = outcome_of(pair.first);
        const std::string second = outcome_of(pair.second);
        ++outcomes[first];
        ++outcomes[second];
        if (first != "exact") {
            EXPECT_TRUE(first == "device failed" || (first == "cancelled" && pair.cancelled) ||
                        (first == "data lost" && pair.pinned))
                << first;
            EXPECT_EQ(second, "data lost");
        } else if (second == "exact") {
            EXPECT_TRUE(follows(pair.copy, [](std::size_t i) { return advanced(advanced(i)); }));
        } else {
            EXPECT_EQ(second, "device failed");
        }
        EXPECT_TRUE(first != "exact" || pair.exact());
        // Freed at once: nothing may touch it now.
        pair.exact = nullptr;
        pair.copy = {};
    }

    void play_round() {
        inject();
        inject();
        std::vector<Pair> pairs(6);
        for (Pair& pair : pairs) {
            const std::size_t count = pick({256U, 256U, 4096U, 32768U});
            pair.pinned = random() % 4 == 0;
            if (pair.pinned) {
                submit(pair, std::make_shared<Everything<pinned_vector<std::uint32_t>>>(
                                 scheduler->pinned<std::uint32_t>(count),
                                 scheduler->pinned<std::uint32_t>(count)));
            } else {
                submit(pair, std::make_shared<Everything<>>(count));
            }
            pair.cancelled = random() % 8 == 0;
            if (!has_watchdog && !pair.cancelled) {
                pair.second.wait_for(std::chrono::milliseconds(20));
            }
        }
        for (Pair& pair : pairs) {
            pair.first.on_done([&](const Job&) { ++pair.ends; });
            pair.second.on_done([&](const Job&) { ++pair.ends; });
            if (pair.cancelled) {
                pair.first.cancel();
            }
        }
        // A device may also hang in its trial, where only a long timeout is watching.
        for (const Pair& pair : pairs) {
            while (!pair.first.wait_for(std::chrono::milliseconds(400)) ||
                   !pair.second.wait_for(std::chrono::milliseconds(400))) {
                vgpu::wake();
            }
        }
        std::ranges::for_each(pairs, [&](Pair& pair) { judge(pair); });
        vgpu::heal();
        vgpu::wake();
        scheduler->wait_all();
        EXPECT_TRUE(std::ranges::all_of(pairs, [](const Pair& pair) { return pair.ends == 2; }));
    }

    bool has_watchdog = false;
    std::mt19937 random{static_cast<unsigned>(setting("CHAOS_SEED", 1))};
    std::map<std::string, std::size_t> outcomes;
};

TEST_F(Chaos, EveryJobEndsOnceEitherExactOrWithTheRightError) {
    may_leak = true;
    warm_pocl();
    std::size_t faults = 0;
    while (faults < setting("CHAOS_FAULTS", 150) && !HasFailure()) {
        start_anew();
        for (int round = 0; round < 4; ++round) {
            play_round();
        }
        for (std::size_t device = 0; device < 4; ++device) {
            faults += vgpu::statistics(device).faults;
        }
    }
    scheduler.reset();
    EXPECT_GT(outcomes["exact"], outcomes["device failed"]);
    std::cout << faults << " faults; objects left: " << vgpu::live_objects() - leaked << '\n';
    for (const auto& [outcome, count] : outcomes) {
        std::cout << count << " jobs: " << outcome << '\n';
    }
}

double resident_mebibytes() {
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

using Soak = OnVirtualGpus;

TEST_F(Soak, ObjectsDoNotPileUp) {
    Scheduler& own = start_built({{}, {}});
    std::vector<Numbers> arrays(1000, Numbers(16));
    const std::size_t rounds = setting("SOAK_TASKS", 10'000) / arrays.size();
    std::uint32_t expected = 0;
    for (std::size_t round = 1; round <= rounds; ++round) {
        for (Numbers& x : arrays) {
            own.submit(Range{16}.local(16), advance(1, inout(x)));
        }
        own.wait_all();
        expected = advanced(expected);
        ASSERT_EQ(std::ranges::count(arrays, Numbers(16, expected)), 1000);
        ASSERT_LT(vgpu::live_objects() - leaked, 1000U);
        if (round * 10 % rounds == 0) {
            std::cout << round * arrays.size() << " tasks: " << resident_mebibytes() << " MiB, "
                      << vgpu::live_objects() - leaked << " OpenCL objects\n";
        }
    }
}

} // namespace
} // namespace test
