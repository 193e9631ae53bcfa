#include "virtual/fixture.hpp"

#include <atomic>
#include <future>

namespace test {
namespace {

using namespace clsched;
using namespace std::chrono_literals;

struct Jobs : OnVirtualGpus {
    /// A job that does not end until `vgpu::wake`.
    Job held(const Task& task, std::size_t count = 1024) {
        const std::size_t faults = vgpu::statistics(0).faults;
        vgpu::inject({.device = 0, .trouble = Trouble::hang});
        const Job job = scheduler->submit(count, task, {.devices = 0});
        EXPECT_TRUE(eventually([&] { return vgpu::statistics(0).faults > faults; }));
        return job;
    }

    Numbers x = counting(1024);
    Numbers y = Numbers(1024);
    Numbers z = Numbers(1024);
};

TEST_F(Jobs, ThoseThatShareWrittenMemoryRunInOrderWhateverTheirPriority) {
    Scheduler& own = start_built({steady, {}, {.latency = 1e-3}});
    for (int i = 0; i < 30; ++i) {
        const JobOptions options{.priority = i, .devices = i % 3};
        own.parallel_for(1024, affine(i, in(x), out(y)), options);
        own.submit(1024, affine(1, in(y), out(x)), options);
    }
    own.wait_all();
    EXPECT_TRUE(follows(x, [](std::size_t value) {
        for (std::uint32_t i = 0; i < 30; ++i) {
            value = advanced(advanced(value, i));
        }
        return value;
    }));
}

TEST_F(Jobs, ThoseThatOnlyReadTheSameMemoryRunSideBySide) {
    Scheduler& own = start_built({{}, {}});
    const Job first = held(affine(1, in(x), out(y)));
    own.submit(1024, affine(2, in(x), out(z)), {.devices = 1}).wait();
    EXPECT_FALSE(first.wait_for(0s));
    EXPECT_EQ(first.progress(), 0);
    vgpu::wake();
    first.wait();
    EXPECT_EQ(first.progress(), 1);
}

TEST_F(Jobs, ReadersOfWhatAFailedOrCancelledJobWasToWriteLoseTheirData) {
    Scheduler& own = start_built({{}, {}});
    const Job first = held(fill(0, out(x)));
    const Job queued = own.submit(1024, affine(1, in(x), out(y)), {.label = "second"});
    const Job reader = own.submit(1024, affine(1, in(y), out(z)));
    queued.cancel();
    EXPECT_TRUE(queued.wait_for(0s));
    EXPECT_TRUE(fails(queued, errc::cancelled));
    EXPECT_TRUE(fails(reader, errc::data_lost, {"job 'second'", "cancelled"}));
    vgpu::wake();
    first.wait();

    own.submit(1024, fill(1.5, out(y)));
    EXPECT_TRUE(fails(own.submit(1024, advance(1, inout(y))), errc::data_lost, {"whole number"}));
    // Once the application knows, the memory is its own business again.
    own.submit(1024, advance(1, inout(y))).wait();
    EXPECT_EQ(y, Numbers(1024, 1));
}

TEST_F(Jobs, CancelEndsALongJobWithoutWaitingForItsDevice) {
    Scheduler& own = start_built({{.items_per_second = 1e4}});
    auto data = std::make_unique<Everything<>>(1U << 22U);
    const Job job = own.parallel_for(data->x.size(), data->task(*this));
    ASSERT_TRUE(eventually([&] { return job.progress() > 0; }));
    vgpu::inject({.trouble = Trouble::hang});
    ASSERT_TRUE(eventually([] { return vgpu::statistics(0).faults > 0; }));
    job.cancel();
    EXPECT_TRUE(fails(job, errc::cancelled));
    data.reset();
    EXPECT_LT(job.progress(), 1);
    own.wait_all();
}

// If a submission's cost grew with the queue, this would run into its timeout.
TEST_F(Jobs, AVeryLongQueueCanBeFilledAndCancelled) {
    Scheduler& own = start_built({{}});
    const Job first = held(fill(0, out(x)));
    Numbers cells(100'000);
    std::vector<Job> jobs;
    jobs.reserve(cells.size());
    for (std::uint32_t& cell : cells) {
        jobs.push_back(own.submit(1, affine(1, in(z), out(cell))));
    }
    std::ranges::for_each(jobs, &Job::cancel);
    EXPECT_TRUE(jobs.back().wait_for(0s));
    vgpu::wake();
    own.wait_all();
    EXPECT_EQ(cells, Numbers(cells.size()));
}

TEST_F(Jobs, WaitAllThrowsEachFailureThatNobodyHasSeenOnce) {
    Scheduler& own = start_built({{}});
    const Job seen = own.submit(1024, fill(), {.label = "seen"});
    own.submit(1024, fill(), {.label = "first"});
    own.submit(1024, fill(), {.label = "second"});
    EXPECT_THROW(seen.wait(), Error);
    EXPECT_TRUE(throws([&] { own.wait_all(); }, errc::invalid_argument, {"'first'"}));
    EXPECT_TRUE(throws([&] { own.wait_all(); }, errc::invalid_argument, {"'second'"}));
    EXPECT_NO_THROW(own.wait_all());
}

TEST_F(Jobs, HandlersRunOnceEarlyOrLateAndMaySubmitAndWait) {
    Scheduler& own = start_built({{}});
    std::atomic<int> calls = 0;
    const Job job = held(advance(1, inout(x)));
    job.on_done([&, only_movable = std::make_unique<int>(1)](const Job& ended) {
        calls += *only_movable;
        ended.wait();
        own.submit(1024, advance(2, inout(x))).wait();
        own.submit(1024, advance(3, inout(x))).on_done([&](const Job&) { ++calls; });
        EXPECT_TRUE(throws([&] { own.wait_all(); }, errc::would_deadlock));
    });
    vgpu::wake();
    job.wait();
    job.on_done([&](const Job&) { ++calls; });
    own.wait_all();
    EXPECT_EQ(calls, 3);
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(advanced(i, 1), 2), 3); }));
}

TEST_F(Jobs, BlockedHandlersHoldUpNoJob) {
    Scheduler& own = start_built({{}});
    std::promise<void> release;
    const std::shared_future<void> released = release.get_future();
    for (int i = 0; i < 20; ++i) {
        own.submit(1024, fill(0, out(y))).on_done([released](const Job&) { released.wait(); });
    }
    Everything data(items);
    own.parallel_for(items, data.task(*this)).wait();
    release.set_value();
    EXPECT_TRUE(data.exact());
    own.wait_all();
}

TEST_F(Jobs, AHandlersExceptionGoesToWaitAllAndAReductionsToItsJob) {
    Scheduler& own = start_built({{}});
    own.submit(1024, fill(0, out(y))).on_done([](const Job&) {
        throw std::domain_error("handler");
    });
    EXPECT_THROW(own.wait_all(), std::domain_error);

    Numbers bins(4);
    const auto throwing = [](std::uint32_t, std::uint32_t) -> std::uint32_t {
        throw std::range_error("op");
    };
    EXPECT_THROW(own.submit(1024, histogram(in(x), reduction(bins, throwing, 0), 4)).wait(),
                 std::range_error);
    const auto waiting = [&](std::uint32_t a, std::uint32_t) {
        own.wait_all();
        return a;
    };
    EXPECT_TRUE(fails(own.parallel_for(1024, histogram(in(x), reduction(bins, waiting, 0), 4)),
                      errc::would_deadlock));
}

TEST_F(Jobs, ASharedContainerIsKeptUntilItsHandlersHaveReturned) {
    Scheduler& own = start_built({{}});
    auto shared = std::make_shared<Numbers>(1024);
    const std::weak_ptr<Numbers> weak = shared;
    const Job job = own.submit(1024, fill(1, out(std::exchange(shared, nullptr))));
    // Attached after the end, as can happen to any handler.
    ASSERT_TRUE(eventually([&] { return job.progress() == 1; }));
    std::uint32_t last = 0;
    job.on_done([&](const Job&) { last = weak.lock()->back(); });
    own.wait_all();
    EXPECT_EQ(last, 1024U);
    EXPECT_TRUE(weak.expired());
}

TEST_F(Jobs, AHandlerMayHoldTheLastReferenceToItsScheduler) {
    vgpu::configure({steady});
    auto shared = std::make_shared<Scheduler>();
    std::atomic<bool> gone = false;
    Everything data(items);
    std::promise<void> dropped;
    shared->parallel_for(items, data.task(*this)).on_done([&, shared](const Job&) mutable {
        dropped.get_future().wait();
        shared.reset();
        gone = true;
    });
    shared.reset();
    dropped.set_value();
    EXPECT_TRUE(eventually([&] { return gone.load(); }));
    EXPECT_TRUE(data.exact());
}

TEST_F(Jobs, AThousandThreadsSubmitOneKernelWithTheirOwnArguments) {
    Scheduler& own = start_built({{}, {}, {}});
    std::vector<Numbers> arrays(1000, counting(256));
    std::vector<std::jthread> threads;
    threads.reserve(arrays.size());
    for (std::size_t i = 0; i < arrays.size(); ++i) {
        threads.emplace_back(
            [&, i] { own.submit(range(256), advance(i, inout(arrays[i]))).wait(); });
    }
    threads.clear();
    for (std::uint32_t thread = 0; thread < arrays.size(); ++thread) {
        ASSERT_TRUE(follows(arrays[thread], [&](std::size_t i) { return advanced(i, thread); }));
    }
}

TEST_F(Jobs, SmallTasksEndWhileOtherSubmissionsAreRefused) {
    Scheduler& own = start_built({{}});
    std::vector<Numbers> arrays(1000, counting(256));
    std::vector<clsched::Job> jobs;
    jobs.reserve(arrays.size());
    for (std::size_t i = 0; i < arrays.size(); ++i) {
        jobs.push_back(own.submit(range(256), advance(i, inout(arrays[i]))));
    }
    Numbers unused(256);
    const auto submit_nowhere = [&] {
        own.submit(range(256), advance(1, inout(unused)), {.devices = "no such device"});
    };
    for (const clsched::Job& job : jobs) {
        while (job.progress() < 1) {
            ASSERT_TRUE(throws(submit_nowhere, errc::no_device));
        }
    }
    own.wait_all();
    for (std::uint32_t task = 0; task < arrays.size(); ++task) {
        ASSERT_TRUE(follows(arrays[task], [&](std::size_t i) { return advanced(i, task); }));
    }
}

TEST_F(Jobs, ChainsOfSmallTasksFromSeveralThreadsKeepTheirOrder) {
    Scheduler& own = start_built({{}, {}});
    constexpr std::uint32_t length = 1000;
    std::vector<Numbers> results(3);
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Numbers& result : results) {
        threads.emplace_back([&] {
            auto buffer = own.buffer(counting(256));
            for (std::uint32_t link = 0; link < length; ++link) {
                own.submit(range(256), advance(link, inout(buffer)));
            }
            result = buffer.read();
        });
    }
    threads.clear();
    Numbers expected = counting(256);
    for (std::uint32_t link = 0; link < length; ++link) {
        for (std::uint32_t& value : expected) {
            value = advanced(value, link);
        }
    }
    EXPECT_EQ(results, std::vector(results.size(), expected));
}

} // namespace
} // namespace test
