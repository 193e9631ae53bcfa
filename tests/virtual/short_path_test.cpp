// Brief work that the application waits for. A `hang_timeout` turns the short path off.

#include "virtual/fixture.hpp"

#include <thread>

namespace test {
namespace {

using namespace clsched;

struct ShortPath : OnVirtualGpus {
    void run_lone_jobs(int count) {
        for (int i = 0; i < count; ++i) {
            Numbers x = counting(256);
            scheduler->parallel_for(range(256), advance(i, inout(x))).wait();
            ASSERT_TRUE(follows(x, [&](std::size_t at) { return (3 * at) + unsigned(i); }));
        }
    }

    /// Returns how many steps were read back before the Buffer was lost.
    int run_steps(int count) {
        auto buffer = scheduler->buffer(Numbers(256));
        Numbers ideal(1);
        for (int step = 0; step < count; ++step) {
            const Job job = scheduler->parallel_for(range(256), advance(1, inout(buffer)));
            ideal[0] = advanced(ideal[0]);
            try {
                EXPECT_EQ(buffer.view(9, 1).read(), ideal) << "step " << step;
                EXPECT_EQ(job.status(), JobStatus::done);
            } catch (const Error& error) {
                EXPECT_EQ(error.code(), errc::data_lost) << error.what();
                return step;
            }
        }
        return count;
    }
};

TEST_F(ShortPath, TheCallerLaunchesBriefWorkUnlessAWatchdogIsSet) {
    for (const Gpu& gpu : {Gpu{}, vgpu::nvidia()}) {
        for (const int timeout : {0, 100}) {
            start_built({gpu}, {.hang_timeout = std::chrono::seconds(timeout)});
            run_lone_jobs(200);
            EXPECT_EQ(run_steps(200), 200);
            EXPECT_EQ(vgpu::statistics(0).kernels_from_caller > 0, timeout == 0);
        }
    }
}

TEST_F(ShortPath, LongWorkIsLeftToTheDevicesThread) {
    start_built({{.items_per_second = 256 / 0.02}});
    run_lone_jobs(6);
    EXPECT_EQ(vgpu::statistics(0).kernels_from_caller, 0U);
}

TEST_F(ShortPath, AJobEndsThoughItsSubmitterDoesNotWaitAfterAll) {
    start_built({vgpu::nvidia()});
    for (int round = 0; round < 10; ++round) {
        run_lone_jobs(10);
        Numbers x(256);
        const Job job = scheduler->parallel_for(range(256), advance(1, inout(x)));
        ASSERT_TRUE(eventually([&] { return job.status() == JobStatus::done; }));
        EXPECT_EQ(x, Numbers(256, 1));
    }
}

TEST_F(ShortPath, SeveralThreadsMayWaitAtOnce) {
    start_built({vgpu::nvidia()});
    std::vector<std::jthread> threads;
    for (int i = 0; i < 2; ++i) {
        threads.emplace_back([&] { run_lone_jobs(150); });
        threads.emplace_back([&] { EXPECT_EQ(run_steps(150), 150); });
    }
}

TEST_F(ShortPath, AReadReturnsOnlyOnceAllOfItsWriterHasEnded) {
    start_built({{.link_bytes_per_second = 1e8}});
    auto x = scheduler->buffer(Numbers(items));
    for (int round = 0; round < 8; ++round) {
        Numbers y(items);
        const Job job =
            scheduler->submit(range(), fill(round, out(x)).then(affine(1, in(x), out(y))));
        EXPECT_EQ(x.view(2, 1).read(), Numbers{2U + unsigned(round)});
        EXPECT_EQ(job.status(), JobStatus::done);
        EXPECT_EQ(y.back(), advanced(items - 1 + unsigned(round)));
    }
}

TEST_F(ShortPath, AReadDoesNotWriteToMemoryThatItsWriterIsUsing) {
    start_built({{.items_per_second = 100 * items}}, {.memory_limit = items});
    auto y = scheduler->buffer(Numbers(items));
    for (int round = 0; round < 4; ++round) {
        Numbers x = counting(items);
        scheduler->parallel_for(range(), affine(1, in(x), out(y)));
        y.view(0, 4).read(std::span(x).last(4));
        EXPECT_EQ(x.back(), advanced(3));
        EXPECT_TRUE(follows(y.read(), [](std::size_t i) { return advanced(i); }));
    }
}

TEST_F(ShortPath, AReadOutlastsAFlushThatTheHostHasNoMemoryFor) {
    start_built({{}});
    auto x = scheduler->buffer<bool>(4);
    auto y = scheduler->buffer(Numbers(256));
    scheduler->submit(range(256), fill(0, out(y))).wait();
    vgpu::inject({.stage = Stage::flush, .trouble = Trouble::refusal, .error = -6});
    EXPECT_EQ(y.read(), counting(256));
    EXPECT_EQ(vgpu::statistics(0).faults, 1U);
    EXPECT_EQ(x.read(), std::vector<bool>(4));
}

TEST_F(ShortPath, AFailureIsPutDownToItsOwnJob) {
    start_built({vgpu::nvidia()}, {.retries = 0});
    run_lone_jobs(50);
    vgpu::inject({});
    Numbers x = counting(256);
    EXPECT_TRUE(
        fails(scheduler->parallel_for(range(256), advance(1, inout(x)), {.label = "unlucky"}),
              errc::device_failed, {"advance"}));
    EXPECT_EQ(x, counting(256));
    run_lone_jobs(10);
}

TEST_F(ShortPath, AReadThatFollowsAFailedKernelInItsQueueDeliversNothing) {
    using enum vgpu::Followers;
    for (const vgpu::Followers followers : {fail, run_anyway}) {
        for (const Trouble trouble : {Trouble::failure, Trouble::refusal}) {
            start_built({{}}, {.retries = 0});
            vgpu::inject({.trouble = trouble, .after = 30, .error = -36, .followers = followers});
            EXPECT_EQ(run_steps(60), 30);
            static_cast<void>(throws([&] { scheduler->wait_all(); }, errc::device_failed));
        }
    }
}

} // namespace
} // namespace test
