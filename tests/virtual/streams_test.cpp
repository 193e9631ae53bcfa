#include "virtual/fixture.hpp"

#include <atomic>
#include <condition_variable>
#include <future>
#include <latch>
#include <set>

namespace test {
namespace {

struct Streams : OnVirtualGpus {
    /// Counts itself, so that a test can see how many exist.
    struct Item {
        std::uint32_t number = 0;
        Numbers values;
        std::shared_ptr<int> token;
    };

    std::optional<Item> produce(std::uint32_t limit) {
        if (produced == limit) {
            return std::nullopt;
        }
        Item item{produced++, {}, token};
        item.values.assign(32'768, item.number);
        most_alive = std::max<long>(most_alive, token.use_count() - 1);
        return item;
    }
    auto source(std::uint32_t limit) {
        return [this, limit] { return produce(limit); };
    }
    auto launch() {
        return [this](Item& item) {
            return scheduler->submit(item.values.size(), advance(1, clsched::inout(item.values)));
        };
    }
    void consume(const Item& item) {
        EXPECT_TRUE(follows(item.values, [&](std::size_t) { return advanced(item.number); }));
        seen.push_back(item.number);
    }
    auto sink() {
        return [this](const Item& item) { consume(item); };
    }

    std::shared_ptr<int> token = std::make_shared<int>();
    std::atomic<std::uint32_t> produced = 0;
    long most_alive = 0;
    Numbers seen;
};

TEST_F(Streams, ItemsReachTheSinkInOrderFromUnequalDevices) {
    start_built({{.items_per_second = 2e7}, {.items_per_second = 1e7}});
    const clsched::Job stream = scheduler->stream(source(100), launch(), sink(), {.window = 6});
    stream.wait();
    EXPECT_EQ(seen, counting(100));
    EXPECT_LE(most_alive, 6);
    EXPECT_EQ(token.use_count(), 1);
    EXPECT_GT(stream.report().devices[1].chunks, 0U);
    EXPECT_EQ(total(stream, &clsched::DeviceReport::chunks), 100U);
}

TEST_F(Streams, UnorderedItemsPassOneThatIsStuck) {
    start_built({{}});
    std::promise<void> go;
    const clsched::HostStep hold{[&](std::span<std::uint32_t>) { go.get_future().wait(); }};
    const auto launch_late = [&](Item& item) {
        if (item.number == 0) {
            scheduler->submit(hold(clsched::inout(item.values)));
        }
        return launch()(item);
    };
    const auto own_sink = [&](Item&& item) {
        const Item taken = std::move(item);
        consume(taken);
        if (seen.size() == 29) {
            go.set_value();
        }
    };
    scheduler->stream(source(30), launch_late, own_sink, {.window = 3, .ordered = false}).wait();
    EXPECT_EQ(seen.back(), 0U);
    EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), 30U);
}

TEST_F(Streams, ASlowSinkStopsTheSourceAndNothingElse) {
    start_built({{}});
    std::promise<void> go;
    const clsched::Job stream = scheduler->stream(source(50), launch(),
                                                  [&](const Item& item) {
                                                      if (item.number == 0) {
                                                          go.get_future().wait();
                                                      }
                                                      consume(item);
                                                  },
                                                  {.window = 4});
    EXPECT_TRUE(eventually([&] { return produced == 4; }));
    Everything data(items);
    scheduler->parallel_for(items, data.task(*this)).wait();
    EXPECT_TRUE(data.exact());
    EXPECT_EQ(produced, 4U);
    go.set_value();
    stream.wait();
    EXPECT_EQ(seen, counting(50));
    EXPECT_EQ(most_alive, 4);
}

TEST_F(Streams, AFailureInAnyStageEndsItAfterTheItemsBefore) {
    start_built({{.items_per_second = 2e7}, {}});
    for (const std::string stage : {"source", "launch", "job", "sink"}) {
        SCOPED_TRACE(stage);
        produced = 0;
        seen.clear();
        const auto strike = [&](const char* here, std::uint32_t number) {
            if (stage == here && number == 7) {
                throw std::domain_error(here);
            }
        };
        const clsched::HostStep in_job{[&](std::uint32_t number) { strike("job", number); }};
        const clsched::Job stream = scheduler->stream(
            [&] {
                strike("source", produced);
                return produce(UINT32_MAX);
            },
            [&](Item& item) {
                strike("launch", item.number);
                return scheduler->submit(
                    item.values.size(),
                    advance(1, clsched::inout(item.values)).then(in_job(item.number)));
            },
            [&](const Item& item) {
                strike("sink", item.number);
                consume(item);
            });
        EXPECT_THROW(stream.wait(), std::domain_error);
        EXPECT_EQ(seen, counting(7));
        EXPECT_EQ(token.use_count(), 1);
        EXPECT_NO_THROW(scheduler->wait_all());
    }
}

TEST_F(Streams, ACancelWakesASourceThatWaitsAndDropsTheItemsUnderWay) {
    start_built({{}});
    vgpu::inject({.trouble = Trouble::hang});
    std::mutex mutex;
    std::condition_variable_any never;
    const clsched::Job stream = scheduler->stream(
        [&](const std::stop_token& stop) {
            if (produced == 3) {
                std::unique_lock lock(mutex);
                never.wait(lock, stop, [] { return false; });
            }
            return produce(UINT32_MAX);
        },
        launch(), sink());
    EXPECT_TRUE(eventually([&] { return produced == 3; }));
    stream.cancel();
    EXPECT_TRUE(fails(stream, clsched::errc::cancelled));
    EXPECT_EQ(seen, Numbers{});
    EXPECT_EQ(token.use_count(), 1);
    EXPECT_NO_THROW(scheduler->wait_all());
}

TEST_F(Streams, AnItemOutlivesEveryJobOfItsLaunch) {
    start_built({{}});
    for (const bool launch_throws : {false, true}) {
        produced = 0;
        std::promise<void> started;
        std::promise<void> go;
        const clsched::HostStep first{[&](std::span<std::uint32_t> values) {
            started.set_value();
            go.get_future().wait();
            values[0] = 1;
        }};
        const std::shared_future<void> running = started.get_future();
        const auto launch_two = [&](Item& item) {
            scheduler->submit(first(clsched::inout(item.values)));
            running.wait();
            return launch_throws ? throw std::domain_error("no") : launch()(item);
        };
        const clsched::Job stream = scheduler->stream(source(1), launch_two, sink());
        running.wait();
        stream.cancel();
        EXPECT_FALSE(stream.wait_for(std::chrono::milliseconds(30)));
        EXPECT_EQ(token.use_count(), 2);
        go.set_value();
        EXPECT_ANY_THROW(stream.wait());
        EXPECT_EQ(token.use_count(), 1);
    }
}

TEST_F(Streams, ItSurvivesADeviceAndTheSchedulerWaitsForIt) {
    start_built({{.items_per_second = 2e7}, {.items_per_second = 2e7}});
    vgpu::inject({.device = 0, .after = 2, .times = vgpu::always});
    scheduler->stream(source(40), launch(), sink());
    scheduler->wait_all();
    EXPECT_EQ(seen, counting(40));
    EXPECT_GT(vgpu::statistics(0).faults, 0U);
}

TEST_F(Streams, ASinkMayWaitForOtherJobsButNotForItsOwnStream) {
    start_built({{}});
    std::promise<clsched::Job> own;
    const clsched::Job stream = scheduler->stream(source(1), launch(), [&](Item& item) {
        launch()(item).wait();
        EXPECT_EQ(item.values[0], 4U);
        EXPECT_TRUE(throws([&] { own.get_future().get().wait(); }, clsched::errc::would_deadlock));
        EXPECT_TRUE(throws([&] { scheduler->wait_all(); }, clsched::errc::would_deadlock));
    });
    own.set_value(stream);
    stream.wait();
    EXPECT_TRUE(throws([&] { scheduler->stream(source(1), launch(), sink(), {.window = -1}); },
                       clsched::errc::invalid_argument, {"window"}));
}

TEST_F(Streams, ManyMayBlockAtOnceAndTheFirstKeepTheirThreads) {
    start_built({{}});
    constexpr std::size_t count = 60;
    struct Seen {
        std::set<std::thread::id> sources;
        std::set<std::thread::id> sinks;
        Numbers results;
    };
    std::vector<Seen> all(count);
    std::latch all_in_their_sources(count);
    for (Seen& own : all) {
        scheduler->stream(
            [&, made = 0U]() mutable {
                if (made == 0) {
                    all_in_their_sources.arrive_and_wait();
                }
                own.sources.insert(std::this_thread::get_id());
                return made < 10 ? std::optional(Numbers(64, made++)) : std::nullopt;
            },
            [&](Numbers& item) { return scheduler->submit(64, advance(1, clsched::inout(item))); },
            [&](const Numbers& item) {
                own.sinks.insert(std::this_thread::get_id());
                own.results.push_back(item.back());
            },
            {.window = 2});
    }
    scheduler->wait_all();
    for (std::size_t i = 0; i < count; ++i) {
        EXPECT_EQ(all[i].results.size(), 10U);
        EXPECT_TRUE(follows(all[i].results, [](std::size_t item) { return advanced(item); }));
        EXPECT_TRUE(i >= 16 || all[i].sources.size() + all[i].sinks.size() == 2) << i;
    }
}

} // namespace
} // namespace test
