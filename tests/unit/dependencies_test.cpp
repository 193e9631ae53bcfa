#include "plan/dependencies.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <utility>

namespace test {
namespace {

using clsched::plan::Dependencies;
using clsched::plan::JobId;
using clsched::plan::MemoryUse;
using clsched::plan::Release;

struct Ordering : testing::Test {
    void add(std::uint64_t job, const std::vector<MemoryUse>& uses) {
        graph.add(JobId{job}, uses, released);
    }
    void end(std::uint64_t job, bool succeeded = true) {
        graph.end(JobId{job}, succeeded, released);
    }

    /// Since the last call: job numbers, negated for those that have lost their input.
    std::vector<int> news() {
        std::vector<int> numbers;
        for (const Release& release : std::exchange(released, {})) {
            numbers.push_back(static_cast<int>(release.job) * (release.lost_by ? -1 : 1));
        }
        return numbers;
    }

    static constexpr MemoryUse reading{0, 100, true, false};
    static constexpr MemoryUse writing{0, 100, false, true};
    Dependencies graph;
    std::vector<Release> released;
};

bool conflict(const std::vector<MemoryUse>& first, const std::vector<MemoryUse>& second) {
    return std::ranges::any_of(first, [&](const MemoryUse& a) {
        return std::ranges::any_of(second, [&](const MemoryUse& b) {
            return a.begin < b.end && b.begin < a.end && (a.writes || b.writes);
        });
    });
}

TEST_F(Ordering, PriorityPassesToAllThatAJobWaitsForAndNoOther) {
    const auto add_at = [&](std::uint64_t job, const MemoryUse& use, int priority) {
        add(job, {use});
        const std::vector<JobId> raised = graph.prioritise(JobId{job}, priority);
        return std::set(raised.begin(), raised.end());
    };
    add_at(1, writing, 0);
    add_at(2, reading, 0);
    add_at(3, {200, 300, false, true}, 0);
    EXPECT_EQ(add_at(4, reading, 9), std::set{JobId{1}});
    EXPECT_EQ(add_at(5, writing, 5), std::set{JobId{2}});
    end(1);
    EXPECT_EQ(add_at(6, reading, 10), (std::set{JobId{2}, JobId{4}, JobId{5}}));
}

TEST_F(Ordering, FailuresThatNobodyHearsOfAreForgottenOnceOverwritten) {
    std::size_t forgotten = 0;
    for (std::uint64_t job = 1; job <= 1000; ++job) {
        add(job, {writing});
        end(job, false);
        forgotten += graph.sweep().size();
    }
    EXPECT_GT(forgotten, 900U);
    news();
    add(1001, {reading});
    EXPECT_EQ(news(), std::vector{-1001});
}

TEST_F(Ordering, AJobIsFreeExactlyWhenNoEarlierJobConflictsWithIt) {
    std::mt19937 random(3);
    std::map<std::uint64_t, std::vector<MemoryUse>> live;
    std::set<std::uint64_t> free;
    for (std::uint64_t job = 1; job < 3000 || !live.empty();) {
        if (job < 3000 && (free.empty() || (live.size() < 25 && random() % 2 == 0))) {
            std::vector<MemoryUse>& uses = live[job];
            for (auto count = random() % 4; count > 0; --count) {
                const std::uint64_t begin = random() % 60;
                const auto mode = random() % 5;
                uses.push_back({begin, begin + 1 + (random() % 15), mode != 0, mode < 2});
            }
            add(job++, uses);
        } else {
            const std::uint64_t ending =
                *std::next(free.begin(), static_cast<long>(random() % free.size()));
            free.erase(ending);
            live.erase(ending);
            end(ending);
        }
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
    end(1, false);
    EXPECT_EQ(news(), std::vector{-2});
    end(2, false);
    EXPECT_EQ(news(), std::vector{3});
    end(3);
    EXPECT_EQ(news(), std::vector{4});
}

TEST_F(Ordering, MemoryStaysSpoiltUntilTheFailureIsKnown) {
    add(1, {writing});
    end(1, false);
    add(2, {reading, {200, 300, false, true}});
    EXPECT_EQ(news(), (std::vector{1, -2}));
    end(2, false);
    EXPECT_EQ(graph.forgive(JobId{2}), JobId{1});
    EXPECT_TRUE(graph.empty());
    add(3, {{0, 300, true, false}});
    EXPECT_EQ(news(), std::vector{3});
}

TEST_F(Ordering, CancellingAWaitingJobDoesNotLetTheNextOvertake) {
    add(1, {reading});
    add(2, {writing});
    add(3, {writing});
    end(2, false);
    graph.forgive_all();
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
        end(job, false);
    }
    graph.forgive_all();
    EXPECT_TRUE(graph.empty());
}

} // namespace
} // namespace test
