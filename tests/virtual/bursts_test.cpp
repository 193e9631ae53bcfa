// Submissions in quick succession, which go through the intake on a host with cores to spare.

#include "virtual/fixture.hpp"

#include <future>
#include <thread>

namespace test {
namespace {

using namespace clsched;

struct Bursts : OnVirtualGpus {
    /// Task `i` advances array `i % arrays.size()` by `i`, so order matters.
    std::vector<Task> tasks_on(std::vector<Numbers>& arrays) {
        std::vector<Task> tasks;
        tasks.reserve(count);
        for (std::size_t i = 0; i < count; ++i) {
            tasks.push_back(advance(i, inout(arrays[i % arrays.size()])));
        }
        return tasks;
    }

    static testing::AssertionResult are_exact(const std::vector<Numbers>& arrays) {
        std::vector<Numbers> ideal(arrays.size(), Numbers(16));
        for (std::uint32_t i = 0; i < count; ++i) {
            Numbers& x = ideal[i % ideal.size()];
            std::ranges::fill(x, advanced(x[0], i));
        }
        return testing::AssertionResult(arrays == ideal);
    }

    static constexpr std::size_t count = 1500;
    const Range group = Range{16}.local(16);
};

TEST_F(Bursts, KeepEachThreadsOrder) {
    Scheduler& own = start_built({{}, {}});
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
        threads.emplace_back([&] {
            std::vector<Numbers> arrays(100, Numbers(16));
            std::size_t submitted = 0;
            for (Task& task : tasks_on(arrays)) {
                // A job with a filter goes the ordinary way.
                own.submit(group, std::move(task),
                           {.devices = ++submitted % 400 == 0 ? Filter(1) : Filter()});
            }
            own.wait_all();
            EXPECT_TRUE(are_exact(arrays));
        });
    }
}

TEST_F(Bursts, ACancelReachesAJobThatHasJustBeenSubmitted) {
    Scheduler& own = start_built({{}});
    std::vector<Numbers> arrays(count, Numbers(16));
    Numbers held(16);
    own.submit(group, advance(0, inout(held))).wait();
    std::promise<void> go;
    const auto hold = [ready = go.get_future().share()](Chunk, auto) { ready.wait(); };
    own.submit(HostStep{hold}(inout(held)));
    for (Task& task : tasks_on(arrays)) {
        own.submit(group, std::move(task));
    }
    const Job last = own.submit(group, advance(1, inout(held)));
    last.cancel();
    EXPECT_EQ(last.status(), JobStatus::cancelled);
    go.set_value();
    own.wait_all();
    EXPECT_TRUE(are_exact(arrays));
    EXPECT_EQ(held, Numbers(16));
}

TEST_F(Bursts, AJobMeetsALossThatIsAcknowledgedRightAfterItsSubmission) {
    Scheduler& own = start_built({{}});
    std::vector<Numbers> arrays(count, Numbers(16));
    own.submit(group, advance(0, inout(arrays[0]))).wait();
    const auto fail = [](Chunk, auto) { throw Error(errc::invalid_argument, "no"); };
    for (int round = 0; round < 5; ++round) {
        Numbers spoilt(16);
        const Job failed = own.submit(HostStep{fail}(out(spoilt)));
        ASSERT_TRUE(eventually([&] { return failed.status() == JobStatus::failed; }));
        for (Task& task : tasks_on(arrays)) {
            own.submit(group, std::move(task));
        }
        const Job reader = own.submit(group, advance(1, inout(spoilt)));
        EXPECT_TRUE(fails(failed, errc::invalid_argument));
        EXPECT_TRUE(fails(reader, errc::data_lost));
        own.wait_all();
    }
}

TEST_F(Bursts, TheDestructorFinishesThem) {
    std::vector<Numbers> arrays(100, Numbers(16));
    Scheduler& own = start_built({{}});
    own.submit(group, advance(0, inout(arrays[0]))).wait();
    for (Task& task : tasks_on(arrays)) {
        own.submit(group, std::move(task));
    }
    scheduler.reset();
    EXPECT_TRUE(are_exact(arrays));
}

} // namespace
} // namespace test
