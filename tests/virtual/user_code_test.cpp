// The application's functions among devices that are slow, fail or are missing.

#include <clsched/library_step.hpp>

#include "virtual/fixture.hpp"

#include <future>
#include <set>

namespace test {
namespace {

struct UserCode : OnVirtualGpus {
    static void copy(const clsched::LibraryCall& call, const clsched::DeviceArray& from,
                     const clsched::DeviceArray& to) {
        cl::Event event;
        call.queue.enqueueCopyBuffer(from, to, 0, 0, 4 * to.size(), nullptr, &event);
        call.watch(event);
    }

    [[nodiscard]] auto twin() const {
        return advance.with_twin(
            [](clsched::Chunk chunk, std::uint32_t add, std::span<std::uint32_t> x) {
                for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
                    x[i] = advanced(x[i], add);
                }
            });
    }
};

TEST_F(UserCode, ALibraryThatBlocksOnOneDeviceDelaysNoOther) {
    start_built({{}, {}});
    std::promise<void> go;
    std::promise<void> started;
    const clsched::LibraryStep stuck{[&](const clsched::LibraryCall&) {
        started.set_value();
        go.get_future().wait();
    }};
    const clsched::Job job = scheduler->submit(stuck(), {.devices = 0});
    started.get_future().wait();
    const Numbers x = counting(items);
    Numbers y(items);
    scheduler->parallel_for(items, clsched::LibraryStep{copy}(clsched::in(x), clsched::out(y)))
        .wait();
    EXPECT_EQ(y, x);
    go.set_value();
    job.wait();
}

TEST_F(UserCode, ALibrarysStateLivesAndDiesOnOneThreadAndIsRemadeAfterAFailure) {
    struct Log {
        std::mutex mutex;
        std::size_t made = 0;
        std::size_t alive = 0;
    };
    struct State {
        explicit State(Log& own) : log(own) {
            const std::scoped_lock lock(log.mutex);
            ++log.made;
            ++log.alive;
        }
        State(const State&) = delete;
        State& operator=(const State&) = delete;
        ~State() {
            EXPECT_EQ(thread, std::this_thread::get_id());
            const std::scoped_lock lock(log.mutex);
            --log.alive;
        }

        Log& log;
        std::thread::id thread = std::this_thread::get_id();
    };
    Log log;
    start_built({{}});
    const clsched::LibraryStep step{
        [&](const clsched::LibraryDevice&) { return State(log); },
        [](State& state, const clsched::LibraryCall& call, const auto& from, const auto& to) {
            EXPECT_EQ(state.thread, std::this_thread::get_id());
            copy(call, from, to);
        }};
    const Numbers x = counting(100);
    Numbers y(100);
    // Later commands succeed, so only the watched event tells.
    vgpu::inject({.followers = vgpu::Followers::run_anyway});
    EXPECT_TRUE(fails(scheduler->submit(step(clsched::in(x), clsched::out(y))),
                      clsched::errc::device_failed));
    EXPECT_EQ(y, Numbers(100));
    scheduler->submit(step(clsched::in(x), clsched::out(y))).wait();
    EXPECT_EQ(y, x);
    scheduler.reset();
    EXPECT_EQ(log.made, 2U);
    EXPECT_EQ(log.alive, 0U);
}

TEST_F(UserCode, ASlowSetupIsNotTakenForAHangOfAnotherLibrarysCall) {
    start_built({{}}, {.hang_timeout = std::chrono::milliseconds(400)});
    const clsched::LibraryStep quick{[](const clsched::LibraryCall&) {}};
    scheduler->submit(quick()).wait();
    const clsched::LibraryStep slow{[](const clsched::LibraryDevice&) {
                                        std::this_thread::sleep_for(std::chrono::milliseconds(900));
                                        return 0;
                                    },
                                    [](int, const clsched::LibraryCall&) {}};
    scheduler->submit(slow());
    scheduler->submit(quick());
    scheduler->wait_all();
    EXPECT_EQ(scheduler->totals().devices[0].failures, 0U);
}

TEST_F(UserCode, ATwinRunsWhereThereIsNoDeviceAndAKernelSaysWhatToInstall) {
    start({});
    EXPECT_TRUE(scheduler->devices().empty());
    Numbers x = counting(items);
    scheduler->parallel_for(items, twin()(1U, clsched::inout(x)));
    scheduler->submit(items, twin()(2U, clsched::inout(x))).wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(i), 2); }));
    EXPECT_TRUE(throws([&] { scheduler->submit(items, advance(1, clsched::inout(x))); },
                       clsched::errc::no_device, {"pocl-opencl-icd"}));
}

TEST_F(UserCode, ATwinWorksBesideASlowDevice) {
    clsched::Scheduler& own = start_built({{.items_per_second = items / 10.0}});
    Numbers x = counting(items);
    const clsched::Job job = own.parallel_for(items, twin()(1U, clsched::inout(x)));
    job.wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    EXPECT_GT(job.report().host.items, 0U);
}

TEST_F(UserCode, ATwinFinishesWhatTheLastDeviceDrops) {
    start_built({steady});
    vgpu::inject({.times = vgpu::always});
    Numbers x = counting(items);
    const clsched::Job job = scheduler->submit(items, twin()(1U, clsched::inout(x)));
    job.wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    EXPECT_EQ(job.report().devices[0].failures, 1U);
    EXPECT_EQ(job.report().host.items, items);
}

TEST_F(UserCode, AJobsPredecessorsInheritItsPriority) {
    start_built({steady});
    Numbers background(items * 50);
    Numbers first = counting(items / 2);
    Numbers second(first.size());
    const clsched::Job long_job = scheduler->parallel_for(
        background.size(), fill(0, clsched::out(background)), {.priority = 1});
    scheduler->parallel_for(first.size(), advance(1, clsched::inout(first)));
    scheduler->parallel_for(first.size(), affine(1, clsched::in(first), clsched::out(second)));
    // It overwrites what the second job reads, and so waits for both.
    scheduler->parallel_for(first.size(), fill(0, clsched::out(first)), {.priority = 2}).wait();
    EXPECT_LT(long_job.progress(), 1);
    long_job.cancel();
    scheduler->wait_all();
    EXPECT_TRUE(follows(second, [](std::size_t i) { return advanced(advanced(i)); }));
}

} // namespace
} // namespace test
