#include "support/common.hpp"
#include "support/threads.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <latch>

namespace clsched::support {
namespace {

TEST(Threads, OneThreadKeepsTheOrderOfPosting) {
    test::Numbers order;
    Threads threads("test", 1);
    for (std::uint32_t i = 0; i < 100; ++i) {
        threads.post([&, i] { order.push_back(i); });
    }
    threads.join(HUGE_VAL);
    EXPECT_EQ(order, test::counting(100));
}

TEST(Threads, FunctionsThatBlockGetSpareThreadsWhichThenEnd) {
    static std::atomic<int> alive = 0;
    struct Counted {
        Counted() { ++alive; }
        Counted(const Counted&) = delete;
        Counted& operator=(const Counted&) = delete;
        ~Counted() { --alive; }
    };
    constexpr int count = 40;
    std::latch all_run(count + 1);
    Threads threads("test", 2, Threads::Growth::when_stalled);
    threads.start();
    for (int i = 0; i < count; ++i) {
        threads.post([&] {
            thread_local const Counted counted;
            all_run.arrive_and_wait();
        });
    }
    all_run.arrive_and_wait();
    EXPECT_TRUE(test::eventually([] { return alive == 2; }));
    std::promise<void> ran;
    threads.post([&] { ran.set_value(); });
    ran.get_future().wait();
    threads.join(HUGE_VAL);
    EXPECT_EQ(alive, 0);
}

} // namespace
} // namespace clsched::support
