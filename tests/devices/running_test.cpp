#include "devices/fixture.hpp"

namespace test {
namespace {

using namespace clsched;

using Running = OnDevices;

TEST_F(Running, EveryDeviceTakesPartInALongJob) {
    const Numbers x = counting(1U << 20U);
    Numbers bins(4);
    const Task task = histogram(in(x).stride(1), reduction(bins, std::plus{}, 0), 4);
    std::vector<bool> took_part(scheduler.devices().size());
    std::uint32_t rounds = 0;
    // A device that is still building is rightly left out, so this may take some rounds.
    EXPECT_TRUE(eventually([&] {
        const Job job = scheduler.parallel_for(x.size(), task);
        job.wait();
        ++rounds;
        const Report report = job.report();
        for (std::size_t i = 0; i < took_part.size(); ++i) {
            took_part[i] = took_part[i] || report.devices.at(i).items > 0;
        }
        return std::ranges::count(took_part, false) == 0;
    }));
    EXPECT_EQ(bins, Numbers(4, rounds << 18U));
}

TEST_F(Running, EitherCompletionAndSeveralExecQueuesGiveTheSameResults) {
    for (const Completion completion : {Completion::callback, Completion::poll}) {
        Scheduler own({.exec_queues = 4, .completion = completion});
        // Narrow and wide launches of one kernel at once, which old versions of PoCL cannot bear.
        std::vector<Numbers> arrays;
        arrays.reserve(60);
        for (std::size_t i = 0; i < 60; ++i) {
            arrays.push_back(counting(i % 5 == 4 ? 1U << 17U : 1U << 10U));
        }
        for (Numbers& x : arrays) {
            own.submit(Range{x.size()}.local(64), advance(1, inout(x)));
            own.parallel_for(Range{x.size()}.local(64), advance(2, inout(x)));
        }
        own.wait_all();
        for (const Numbers& x : arrays) {
            ASSERT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(i, 1), 2); }));
        }
    }
}

TEST_F(Running, ATaskLargerThanStagingRunsWhole) {
    everywhere([&](const JobOptions& options) {
        Numbers x = counting(20U << 20U);
        scheduler.submit(x.size(), advance(1, inout(x)), options).wait();
        EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    });
}

TEST_F(Running, ThousandsOfSmallTasksEachGetTheirOwnData) {
    std::vector<Numbers> arrays(5000, counting(1024));
    for (std::size_t i = 0; i < arrays.size(); ++i) {
        scheduler.submit(1024, advance(i, inout(arrays[i])));
    }
    scheduler.wait_all();
    for (std::uint32_t task = 0; task < arrays.size(); ++task) {
        ASSERT_TRUE(follows(arrays[task], [&](std::size_t i) { return advanced(i, task); }));
    }
}

TEST(Lifetime, SeveralSchedulersMayBeAProcesssFirstUseOfOpenCl) {
    const Basics basics;
    std::vector<Numbers> arrays(4, counting(1024));
    std::vector<std::jthread> threads;
    threads.reserve(arrays.size());
    for (Numbers& x : arrays) {
        threads.emplace_back([&] { Scheduler().parallel_for(1024, basics.advance(1, inout(x))); });
    }
    threads.clear();
    for (const Numbers& x : arrays) {
        EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    }
}

TEST(Lifetime, APinnedVectorAndAJobOutliveTheirScheduler) {
    const Basics basics;
    pinned_vector<std::uint32_t> x;
    Job job;
    {
        Scheduler first;
        x = first.pinned<std::uint32_t>(1U << 20U);
        job = first.parallel_for(x.size(), basics.fill(0, out(x)));
    }
    bool told = false;
    job.cancel();
    job.on_done([&](const Job& ended) { told = ended.progress() == 1; });
    EXPECT_TRUE(told);
    Scheduler().parallel_for(x.size(), basics.advance(1, inout(x))).wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
}

} // namespace
} // namespace test
