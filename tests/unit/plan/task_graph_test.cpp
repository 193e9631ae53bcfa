#include "plan/order/task_graph.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <utility>

namespace test {
namespace {

using clsched::plan::JobId;
using clsched::plan::Loss;
using clsched::plan::LossPtr;
using clsched::plan::Notice;
using clsched::plan::TaskGraph;
using clsched::region::Footprint;
using clsched::region::Region;

constexpr Footprint use(std::uint64_t begin, std::uint64_t end, bool reads, bool writes) {
    const clsched::region::Interval written{begin, writes ? end : begin};
    return {{}, {begin, reads ? end : begin}, written, written};
}

struct Ordering : testing::Test {
    void add(std::uint64_t job, const std::vector<Footprint>& uses, int priority = 0) {
        graph.add(JobId{job}, uses, priority);
    }
    void end(std::uint64_t job) { graph.end(JobId{job}, nullptr); }
    LossPtr fail(std::uint64_t job, LossPtr cause = nullptr) {
        const auto failure = std::make_shared<Loss>();
        failure->cause = std::move(cause);
        graph.end(JobId{job}, failure);
        return failure;
    }

    /// Since the last call: job numbers, negated for those that have lost their input.
    std::vector<int> news() {
        std::vector<int> numbers;
        while (const auto notice = graph.take_notice()) {
            numbers.push_back(static_cast<int>(notice->job) * (notice->loss ? -1 : 1));
        }
        return numbers;
    }

    static constexpr Footprint reading = use(0, 100, true, false);
    static constexpr Footprint writing = use(0, 100, false, true);
    static constexpr Footprint updating = use(0, 100, true, true);
    TaskGraph graph;
};

bool conflict(const std::vector<Footprint>& first, const std::vector<Footprint>& second) {
    return std::ranges::any_of(first, [&](const Footprint& a) {
        return std::ranges::any_of(second, [&](const Footprint& b) {
            return a.output().overlaps(b.bounds()) || b.output().overlaps(a.bounds());
        });
    });
}

TEST_F(Ordering, PriorityPassesToAllThatAJobWaitsForAndNoOther) {
    const auto add_at = [&](std::uint64_t job, const Footprint& footprint, int priority) {
        add(job, {footprint}, priority);
        std::set<JobId> raised;
        while (const auto notice = graph.take_notice()) {
            if (notice->kind == Notice::Kind::raised) {
                raised.insert(notice->job);
            }
        }
        return raised;
    };
    add_at(1, writing, 0);
    add_at(2, reading, 0);
    add_at(3, use(200, 300, false, true), 0);
    EXPECT_EQ(add_at(4, reading, 9), std::set{JobId{1}});
    EXPECT_EQ(add_at(5, writing, 5), std::set{JobId{2}});
    end(1);
    EXPECT_EQ(add_at(6, reading, 10), (std::set{JobId{2}, JobId{4}, JobId{5}}));
}

TEST_F(Ordering, FailuresThatNobodyHearsOfTakeBoundedMemory) {
    std::vector<std::weak_ptr<Loss>> failures;
    for (std::uint64_t job = 1; job <= 1000; ++job) {
        add(job, {writing});
        failures.push_back(fail(job));
    }
    EXPECT_GT(std::ranges::count_if(failures, &std::weak_ptr<Loss>::expired), 990);
    EXPECT_LT(graph.losses().size(), 100U);
    news();
    add(1001, {reading});
    EXPECT_EQ(news(), std::vector{-1001});
}

TEST_F(Ordering, AJobIsFreeExactlyWhenNoEarlierJobConflictsWithIt) {
    std::mt19937 random(3);
    std::map<std::uint64_t, std::vector<Footprint>> live;
    std::set<std::uint64_t> free;
    for (std::uint64_t job = 1; job < 3000 || !live.empty();) {
        if (job < 3000 && (free.empty() || (live.size() < 25 && random() % 2 == 0))) {
            std::vector<Footprint>& uses = live[job];
            for (auto count = random() % 4; count > 0; --count) {
                const std::uint64_t begin = random() % 60;
                const auto mode = random() % 5;
                uses.push_back(use(begin, begin + 1 + (random() % 15), mode != 0, mode < 2));
            }
            add(job++, uses);
        } else {
            const std::uint64_t ending =
                *std::next(free.begin(), static_cast<long>(random() % free.size()));
            free.erase(ending);
            live.erase(ending);
            end(ending);
        }
        graph.check_invariants();
        for (const int number : news()) {
            ASSERT_TRUE(free.insert(static_cast<std::uint64_t>(number)).second);
        }
        for (auto later = live.begin(); later != live.end(); ++later) {
            const bool blocked = std::any_of(live.begin(), later, [&](const auto& earlier) {
                return conflict(earlier.second, later->second);
            });
            ASSERT_EQ(free.contains(later->first), !blocked) << later->first;
        }
    }
    EXPECT_TRUE(graph.empty());
}

TEST_F(Ordering, AFailureReachesReadersButNotOverwriters) {
    add(1, {writing});
    add(2, {reading});
    add(3, {writing});
    add(4, {reading});
    EXPECT_EQ(news(), std::vector{1});
    fail(1);
    EXPECT_EQ(news(), std::vector{-2});
    fail(2);
    EXPECT_EQ(news(), std::vector{3});
    end(3);
    EXPECT_EQ(news(), std::vector{4});
}

TEST_F(Ordering, EachJobsMemoryStaysLostUntilItsOwnFailureIsKnown) {
    const Footprint other = use(200, 300, true, true);
    add(1, {writing});
    const LossPtr first = fail(1);
    add(2, {reading, other});
    EXPECT_EQ(news(), (std::vector{1, -2}));
    fail(2, first)->acknowledged = true;
    add(3, {other});
    add(4, {reading});
    EXPECT_EQ(news(), (std::vector{3, -4}));
    first->acknowledged = true;
    add(5, {reading});
    EXPECT_EQ(news(), std::vector{5});
}

TEST_F(Ordering, TheFirstErrorOfAChainOrItsLastEndsTheLoss) {
    std::uint64_t job = 0;
    for (const bool by_first : {true, false}) {
        add(++job, {updating});
        const LossPtr first = fail(job);
        add(++job, {updating});
        fail(job, first);
        add(++job, {updating});
        const LossPtr last = fail(job, first);
        EXPECT_EQ(graph.losses().find({{}, 0, 1}), first);
        (by_first ? first : last)->acknowledged = true;
        EXPECT_EQ(graph.losses().find({{}, 0, 100}), nullptr);
    }
}

TEST_F(Ordering, OnlyWhatIsOverwrittenIsMended) {
    add(1, {writing});
    const LossPtr failure = fail(1);
    add(2, {use(20, 60, false, true)});
    end(2);
    EXPECT_EQ(graph.losses().find({{}, 20, 60}), nullptr);
    EXPECT_EQ(graph.losses().find({{}, 19, 21}), failure);
    EXPECT_EQ(graph.losses().find({{}, 60, 61}), failure);
}

TEST_F(Ordering, AKnownCancelHidesNoFailureBeforeIt) {
    add(1, {updating});
    add(2, {updating});
    fail(2)->acknowledged = true;
    add(3, {reading});
    EXPECT_EQ(news(), std::vector{1});
    fail(1);
    EXPECT_EQ(news(), std::vector{-3});
}

TEST_F(Ordering, ALossEndsWithTheOwnerOfItsMemory) {
    auto owner = std::make_shared<int>();
    const auto failure = std::make_shared<Loss>();
    failure->owners.emplace_back(Region{{}, 0, 100}, owner);
    add(1, {writing});
    graph.end(JobId{1}, failure);
    EXPECT_EQ(graph.losses().find({{}, 0, 100}), failure);
    owner = nullptr;
    EXPECT_EQ(graph.losses().find({{}, 0, 100}), nullptr);
}

TEST_F(Ordering, CancellingAWaitingJobDoesNotLetTheNextOvertake) {
    add(1, {reading});
    add(2, {writing});
    add(3, {writing});
    fail(2);
    EXPECT_EQ(news(), std::vector{1});
    end(1);
    EXPECT_EQ(news(), std::vector{3});
}

TEST_F(Ordering, ALongChainOfCancelledJobsNeedsNoDeepStack) {
    constexpr std::uint64_t length = 200'000;
    for (std::uint64_t job = 1; job <= length; ++job) {
        add(job, {writing});
    }
    for (std::uint64_t job = length; job > 0; --job) {
        fail(job);
    }
    EXPECT_TRUE(graph.empty());
}

} // namespace
} // namespace test
