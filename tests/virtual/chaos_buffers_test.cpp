// The fault campaign for data that stays on the devices, in programs that ignore their errors. It
// runs briefly by default; docs/failures.md gives the variables that make it long.

#include "virtual/fixture.hpp"

#include <map>
#include <random>

namespace test {
namespace {

using namespace clsched;

/// A stencil with side jobs. The program never catches a job's own error, so whatever it can read
/// must be exact.
struct ChaosOverBuffers : OnVirtualGpus {
    using Words = Buffer<std::uint32_t>;

    /// What the program does with its jobs instead of waiting for them.
    enum class Habit : std::uint8_t {
        nothing,
        handler,
        wait_for,
        status,
        wait_for_a_reader,
        read_back
    };

    bool chance(unsigned one_in) { return random() % one_in == 0; }

    void start_anew() {
        // Without a watchdog nothing may hang, and brief jobs take the short path.
        has_watchdog = chance(2);
        std::vector<Gpu> gpus((has_watchdog ? 2 : 1) + (random() % 2));
        for (Gpu& gpu : gpus) {
            gpu.items_per_second = chance(2) ? 2e7 : vgpu::unlimited;
            gpu.callback_delay = 1e-3;
            const auto vendor = random() % 3;
            gpu = vendor == 0 ? gpu : (vendor == 1 ? vgpu::amd : vgpu::nvidia)(gpu);
        }
        devices = gpus.size();
        start(gpus, {.hang_timeout = std::chrono::milliseconds(has_watchdog ? 250 : 0),
                     .memory_limit = chance(4) ? 10 * count : 0});
    }

    void inject() {
        const auto trouble = static_cast<Trouble>(random() % (has_watchdog && chance(25) ? 4 : 2));
        vgpu::inject({.stage = static_cast<Stage>(random() % 3),
                      .trouble = trouble,
                      .after = random() % 12,
                      .error = std::array{-4, -5, -5, -6, -36, -54}.at(
                          random() % (trouble == Trouble::refusal ? 6 : 5)),
                      .followers = static_cast<vgpu::Followers>(random() % 2),
                      .callback = static_cast<vgpu::FailureCallback>(random() % 3),
                      .kills_context = chance(4)});
    }

    void attend(const Job& job, const Words& written, Habit habit) {
        if (habit == Habit::handler) {
            job.on_done([](const Job&) {});
        } else if (habit == Habit::wait_for) {
            job.wait_for(std::chrono::milliseconds(chance(4) ? 2 : 0));
        } else if (habit == Habit::status) {
            static_cast<void>(job.status());
        } else if (habit == Habit::wait_for_a_reader && chance(4)) {
            static_cast<void>(try_to_read(written));
        }
    }

    static std::optional<Numbers> try_to_read(const Words& buffer) {
        try {
            return buffer.read();
        } catch (const Error& error) {
            EXPECT_EQ(error.code(), errc::data_lost) << error.what();
            return std::nullopt;
        }
    }

    void judge(const Words& buffer, const Numbers& ideal) {
        // Twice, since a read that throws must change nothing.
        for (int i = 0; i < 2; ++i) {
            const std::optional<Numbers> values = try_to_read(buffer);
            ++outcomes[values ? "exact" : "data lost"];
            ASSERT_TRUE(!values || *values == ideal) << "a wrong result, in round " << round;
        }
    }

    void play_round() {
        start_anew();
        std::array ideal{counting(count), Numbers(count), Numbers(1), Numbers(64, 1)};
        std::array<Words, 4> buffers;
        std::ranges::transform(ideal, buffers.begin(),
                               [&](const Numbers& values) { return scheduler->buffer(values); });
        const auto habit = static_cast<Habit>(random() % 6);
        const Range whole_range = Range{count}.local(64);
        for (std::size_t step = 0; step < 10; ++step) {
            // The steps before a fault get the devices measured.
            if (step == (has_watchdog ? 0U : 4U) || step == 7) {
                inject();
            }
            const std::size_t from = step % 2;
            const std::size_t to = 1 - from;
            attend(scheduler->parallel_for(whole_range, blend(count, in(buffers.at(from)).halo(1),
                                                              out(buffers.at(to)))),
                   buffers.at(to), habit);
            attend(scheduler->submit(Range{64}.local(64), advance(1, inout(buffers[3]))),
                   buffers[3], habit);
            for (std::size_t i = 0; i < count; ++i) {
                ideal.at(to)[i] = blended(ideal.at(from), i);
            }
            std::ranges::fill(ideal[3], advanced(ideal[3][0]));
            if (habit == Habit::read_back) {
                judge(buffers[3], ideal[3]);
            }
            if (chance(4)) {
                scheduler->parallel_for(
                    whole_range,
                    histogram(in(buffers.at(to)), reduction(buffers[2], std::plus{}, 0), 1));
                ideal[2][0] += count;
            }
            if (chance(3)) {
                buffers.at(to).checkpoint();
            }
        }
        if (chance(2)) {
            scheduler.reset();
        }
        for (std::size_t i = 0; i < buffers.size(); ++i) {
            judge(buffers.at(i), ideal.at(i));
        }
        vgpu::heal();
        vgpu::wake();
        scheduler.reset();
    }

    static constexpr std::size_t count = 4096;
    std::mt19937 random{static_cast<unsigned>(setting("CHAOS_SEED", 1))};
    std::map<std::string, std::size_t> outcomes;
    bool has_watchdog = false;
    std::size_t devices = 0;
    std::size_t round = 0;
};

TEST_F(ChaosOverBuffers, WhatCanBeReadIsExactHoweverErrorsAreIgnored) {
    may_leak = true;
    std::size_t faults = 0;
    for (; faults < setting("CHAOS_FAULTS", 150) && !HasFailure(); ++round) {
        play_round();
        for (std::size_t device = 0; device < devices; ++device) {
            faults += vgpu::statistics(device).faults;
        }
    }
    EXPECT_GT(outcomes["exact"], 0U);
    EXPECT_GT(outcomes["data lost"], 0U);
    std::cout << faults << " faults in " << round << " programs; reads: " << outcomes["exact"]
              << " exact, " << outcomes["data lost"] << " data lost\n";
}

} // namespace
} // namespace test
