// A failure stays visible in the data that it has spoilt.

#include "virtual/fixture.hpp"

#include <future>

namespace test {
namespace {

using namespace clsched;
using namespace std::chrono_literals;

struct Losses : OnVirtualGpus {
    using Words = Buffer<std::uint32_t>;

    /// It fails for its first argument.
    Job spoil(auto& memory, const std::string& label = "") {
        return scheduler->submit(64, fill(0.5, out(memory)), {.label = label});
    }

    testing::AssertionResult is_lost(const auto& memory) {
        Numbers copy(64);
        return fails(scheduler->submit(64, affine(0, in(memory), out(copy))), errc::data_lost);
    }

    static testing::AssertionResult cannot_be_read(const Words& buffer) {
        return throws([&] { static_cast<void>(buffer.read()); }, errc::data_lost);
    }

    /// No job that uses the memory starts until the result is destroyed.
    std::promise<void> hold(auto& memory) {
        std::promise<void> go;
        scheduler->submit(
            HostStep{[gate = go.get_future().share()](auto) { gate.wait(); }}(inout(memory)));
        return go;
    }

    Numbers x = Numbers(64, 7);
    Numbers y = Numbers(64, 7);
};

TEST_F(Losses, OnlyTheJobsOwnErrorEndsThem) {
    Scheduler& own = start({{}});
    const Words buffer = own.buffer(x);
    const std::array jobs{spoil(x), spoil(buffer)};
    std::atomic<int> handled = 0;
    for (const Job& job : jobs) {
        job.on_done([&](const Job&) { ++handled; });
        EXPECT_TRUE(job.wait_for(1min));
        EXPECT_EQ(job.status(), JobStatus::failed);
        job.cancel();
        EXPECT_TRUE(job.wait_for(0s));
    }
    ASSERT_TRUE(eventually([&] { return handled == 2; }));
    for (int twice = 0; twice < 2; ++twice) {
        EXPECT_TRUE(is_lost(x));
        EXPECT_TRUE(is_lost(buffer));
        EXPECT_TRUE(cannot_be_read(buffer));
    }
    // Nor does another job's, though it was to write the same memory.
    EXPECT_TRUE(fails(spoil(x), errc::invalid_argument));
    EXPECT_TRUE(is_lost(x));

    for (const Job& job : jobs) {
        EXPECT_TRUE(fails(job, errc::invalid_argument));
    }
    own.submit(64, affine(0, in(x), out(y))).wait();
    EXPECT_EQ(y, Numbers(64, 21));
    EXPECT_EQ(buffer.read(), x);
}

TEST_F(Losses, ABufferDoesNotCopyThem) {
    Scheduler& own = start({{}});
    const Job job = spoil(x);
    EXPECT_TRUE(job.wait_for(1min));
    const Words buffer = own.buffer(y);
    EXPECT_TRUE(throws([&] { static_cast<void>(own.buffer(x)); }, errc::data_lost));
    EXPECT_TRUE(throws([&] { buffer.write(x); }, errc::data_lost));
    EXPECT_TRUE(fails(job, errc::invalid_argument));
    EXPECT_EQ(own.buffer(x).read(), x);
}

TEST_F(Losses, WaitAllEndsThoseOfTheFailureThatItThrows) {
    Scheduler& own = start({{}});
    spoil(x, "first");
    own.submit(64, advance(1, inout(x)));
    spoil(y, "second");
    EXPECT_TRUE(throws([&] { own.wait_all(); }, errc::invalid_argument, {"first"}));
    EXPECT_TRUE(is_lost(y));
    own.submit(64, advance(1, inout(x))).wait();
    EXPECT_EQ(x, Numbers(64, advanced(7)));
}

TEST_F(Losses, OverwritingMendsJustThoseElements) {
    Scheduler& own = start({{}});
    const Words buffer = own.buffer<std::uint32_t>(64);
    spoil(buffer);
    own.submit(32, fill(0, out(buffer.view(0, 32))));
    EXPECT_EQ(buffer.view(0, 32).read(), counting(32));
    EXPECT_TRUE(cannot_be_read(buffer));
    buffer.view(32, 32).write(Numbers(32));
    buffer.read(y);
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i < 32 ? i : 0; }));
}

TEST_F(Losses, ACancelEndsThemHoweverItsEndIsSeen) {
    Scheduler& own = start({{}});
    const std::array<std::function<void(const Job&)>, 4> ways{
        [](const Job& job) { EXPECT_TRUE(fails(job, errc::cancelled)); },
        [](const Job& job) { EXPECT_TRUE(job.wait_for(1min)); },
        [&](const Job&) { own.wait_all(); },
        [](const Job& job) {
            std::promise<void> handled;
            const std::future<void> ready = handled.get_future();
            job.on_done(
                [handled = std::move(handled)](const Job&) mutable { handled.set_value(); });
            ready.wait();
        }};
    for (const auto& see_end : ways) {
        const Words buffer = own.buffer(x);
        Job job;
        {
            const auto gate = hold(buffer);
            job = own.submit(64, fill(0, out(buffer)));
            EXPECT_EQ(job.status(), JobStatus::queued);
            job.cancel();
        }
        EXPECT_EQ(job.status(), JobStatus::cancelled);
        EXPECT_TRUE(cannot_be_read(buffer));
        see_end(job);
        EXPECT_EQ(buffer.read(), x);
    }
}

TEST_F(Losses, CancellingEveryStepOfALoopLeavesItsPartialResult) {
    Scheduler& own = start({{}});
    std::array buffers{own.buffer(x), own.buffer(y)};
    std::vector<Job> steps;
    {
        const auto gate = hold(buffers[0]);
        for (std::size_t i = 0; i < 6; ++i) {
            steps.push_back(
                own.submit(64, affine(0, in(buffers.at(i % 2)), out(buffers.at(1 - (i % 2))))));
        }
        std::ranges::for_each(steps, &Job::cancel);
    }
    EXPECT_TRUE(std::ranges::all_of(steps, [](const Job& step) { return step.wait_for(1min); }));
    EXPECT_EQ(buffers[0].read(), x);
    EXPECT_EQ(buffers[1].read(), y);
}

TEST_F(Losses, TheyOutliveTheSchedulerAndEndAsTheyWouldHaveInIt) {
    Scheduler& own = start({{}});
    const std::array buffers{own.buffer(x), own.buffer(x), own.buffer(x)};
    own.submit(64, fill(0, out(buffers[0])));
    const Job failed = spoil(buffers[0]);
    spoil(buffers[1]);
    scheduler.reset();
    EXPECT_TRUE(cannot_be_read(buffers[0]));
    EXPECT_TRUE(cannot_be_read(buffers[0]));
    EXPECT_TRUE(cannot_be_read(buffers[1].view(63, 1)));
    EXPECT_EQ(buffers[2].read(), x);
    EXPECT_TRUE(fails(failed, errc::invalid_argument));
    EXPECT_EQ(buffers[0].read(), counting(64));
    buffers[1].write(y);
    EXPECT_EQ(buffers[1].read(), y);
}

TEST_F(Losses, AStreamsErrorAnswersForItsItems) {
    Scheduler& own = start({{}});
    const Words total = own.buffer(x);
    const Job stream =
        own.stream([] { return std::optional(0); }, [&](int) { return spoil(total); }, [](int) {});
    EXPECT_TRUE(stream.wait_for(1min));
    EXPECT_EQ(stream.status(), JobStatus::failed);
    EXPECT_TRUE(cannot_be_read(total));
    EXPECT_TRUE(fails(stream, errc::invalid_argument));
    EXPECT_EQ(total.read(), x);
    own.wait_all();
}

TEST_F(Losses, MemoryThatWasHandedOverTakesItsLossWithIt) {
    Scheduler& own = start({{}});
    auto owner = std::make_shared<int>();
    const std::weak_ptr alive = owner;
    {
        const std::shared_ptr<Numbers> shared(std::exchange(owner, nullptr), &x);
        spoil(shared).wait_for(1min);
        EXPECT_TRUE(is_lost(x));
    }
    ASSERT_TRUE(eventually([&] { return alive.expired(); }));
    own.submit(64, advance(1, inout(x))).wait();
    EXPECT_EQ(x, Numbers(64, advanced(7)));
}

TEST_F(Losses, FailuresPastAThousandAreReportedInOneError) {
    Scheduler& own = start({{}});
    std::vector<Numbers> arrays(1500, x);
    std::vector<Job> jobs;
    jobs.reserve(arrays.size());
    for (Numbers& array : arrays) {
        jobs.push_back(spoil(array));
    }
    EXPECT_TRUE(fails(jobs.back(), errc::invalid_argument));
    for (int i = 0; i < 1000; ++i) {
        ASSERT_TRUE(throws([&] { own.wait_all(); }, errc::invalid_argument, {"whole number"}));
    }
    EXPECT_TRUE(is_lost(arrays[1200]));
    EXPECT_TRUE(
        throws([&] { own.wait_all(); }, errc::invalid_argument, {"499 more jobs", "whole number"}));
    own.submit(64, advance(1, inout(arrays[1200]))).wait();
    own.wait_all();
}

TEST_F(Losses, ATaskThatIsRefusedInABatchLeavesTheOthersWhole) {
    // AMD's has an event for each launch, and NVIDIA's for a batch's last alone.
    for (const Gpu& gpu : {vgpu::amd(), vgpu::nvidia()}) {
        // Off the short path, where this thread would be the one to hang.
        Scheduler& own = start_built({gpu}, {.hang_timeout = std::chrono::hours(1)});
        const auto step = [&](const Words& buffer) {
            return own.submit(Range{64}.local(64), advance(1, inout(buffer)));
        };
        std::vector<Words> buffers;
        std::vector<std::uint32_t> expected(40, 7);
        for (std::uint32_t& value : expected) {
            step(buffers.emplace_back(own.buffer(x))).wait();
            value = advanced(value);
        }
        // A mistake, and a shortage, which passes. The hang lets the tasks pile up into batches.
        for (const int error : {-54, -4}) {
            const std::size_t faults = vgpu::statistics(0).faults;
            vgpu::inject({.trouble = Trouble::hang_in_call});
            vgpu::inject({.trouble = Trouble::refusal, .after = 30, .error = error});
            std::vector<Job> jobs;
            std::ranges::transform(buffers, std::back_inserter(jobs), step);
            ASSERT_TRUE(eventually([&] { return vgpu::statistics(0).faults > faults; }));
            vgpu::wake();
            std::size_t refused = 0;
            for (std::size_t i = 0; i < jobs.size(); ++i) {
                const bool failed = fails(jobs[i], errc::invalid_argument);
                refused += failed ? 1 : 0;
                expected[i] = failed ? expected[i] : advanced(expected[i]);
                EXPECT_EQ(buffers[i].read(), Numbers(64, expected[i])) << i;
            }
            EXPECT_EQ(refused, error == -54 ? 1U : 0U);
        }
    }
}

TEST_F(Losses, AStatusFollowsTheJob) {
    Scheduler& own = start_built({{}});
    vgpu::inject({.trouble = Trouble::hang});
    const Job first = own.submit(64, advance(1, inout(x)));
    const Job second = own.submit(64, advance(1, inout(x)));
    ASSERT_TRUE(eventually([] { return vgpu::statistics(0).faults == 1; }));
    EXPECT_EQ(first.status(), JobStatus::running);
    EXPECT_EQ(second.status(), JobStatus::queued);
    vgpu::wake();
    second.wait();
    EXPECT_EQ(first.status(), JobStatus::done);
    EXPECT_TRUE(throws([] { static_cast<void>(Job().status()); }, errc::invalid_argument));
}

} // namespace
} // namespace test
