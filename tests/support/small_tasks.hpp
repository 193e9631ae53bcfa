#pragma once

// Crowds of small tasks that may be fused, each of which must see only its own call.

#include "support/common.hpp"

#include <array>
#include <future>
#include <span>

namespace test {

class SmallTasks {
public:
    enum class Kind : std::uint8_t { scalars, ids, local_sum, called, reduction };
    static constexpr std::array kinds{Kind::scalars, Kind::ids, Kind::local_sum, Kind::called,
                                      Kind::reduction};
    static constexpr std::size_t count = 600;

    SmallTasks(clsched::Scheduler& scheduler, const clsched::Filter& devices)
        : scheduler_(scheduler), options_{.devices = devices},
          table_(scheduler.buffer(counting(7))) {}

    /// Runs enough of them for the fused build to be asked for, and waits for that.
    void warm_up() {
        for (const Kind kind : kinds) {
            EXPECT_TRUE(run(kind));
        }
        // A device builds in order.
        std::uint32_t one = 0;
        const clsched::Program later{"kernel void one(global uint* y) { *y = 1; }"};
        scheduler_.submit(1, later.kernel("one")(clsched::out(one)), options_).wait();
    }

    /// They all become ready at once, after `meanwhile` has seen their jobs.
    std::vector<clsched::Job> start(Kind kind, const auto& meanwhile) {
        x_ = counting(count * length);
        y_.assign(count * length, 0);
        std::promise<void> go;
        const auto hold = [ready = go.get_future().share()](clsched::Chunk, auto) { ready.wait(); };
        scheduler_.submit(clsched::HostStep{hold}(clsched::inout(x_)));
        std::vector<clsched::Job> jobs;
        jobs.reserve(count);
        for (std::size_t task = 0; task < count; ++task) {
            jobs.push_back(submit(kind, task));
        }
        meanwhile(jobs);
        go.set_value();
        return jobs;
    }

    testing::AssertionResult run(Kind kind) {
        start(kind, [](const auto&) {});
        scheduler_.wait_all();
        return follows(y_, [&](std::size_t i) { return expected(kind, i / length, i % length); });
    }

    [[nodiscard]] testing::AssertionResult is_exact(Kind kind, std::size_t task) const {
        return follows(std::span(y_).subspan(task * length, length),
                       [&](std::size_t i) { return expected(kind, task, i); });
    }

    [[nodiscard]] bool is_untouched(std::size_t task) const {
        return std::ranges::max(std::span(y_).subspan(task * length, length)) == 0;
    }

private:
    struct Pair {
        std::int16_t tag;
        std::uint32_t weight;
    };

    static constexpr std::size_t length = 48;
    static constexpr const char* source = R"(
        typedef struct { short tag; uint weight; } Pair;
        kernel void scalars(const uchar small, global const uint* x, Pair pair, ulong wide,
                            uint4 lanes, global const uint* table, global uint* const y) {
            size_t i = get_global_id(0);
            y[i] = x[i] + small + pair.tag * pair.weight + (wide >> 32) + lanes.w + table[i % 7];
        }
        uint third(void) {
            return get_global_id(2) + get_group_id(2) + get_local_id(2) + get_global_offset(2) +
                   get_global_size(2) * get_num_groups(2) * get_local_size(2) + get_work_dim();
        }
        kernel void ids(global const uint* x, global uint* y) {
            size_t i = (get_global_id(1) - 5) * get_global_size(0) + get_global_id(0) - 3;
            y[i] = x[i] + third() + 10 * get_group_id(0) + 100 * get_num_groups(1);
        }
        kernel void local_sum(global const uint* x, global uint* y, local uint* passed) {
            local uint own[16];
            own[get_local_id(0)] = passed[get_local_id(0)] = x[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            y[get_global_id(0)] = own[15 - get_local_id(0)] + passed[0];
        }
        kernel void called(uint add, global const uint* x, global uint* y) {
            y[get_global_id(0)] = x[get_global_id(0)] * add;
        }
        kernel void caller(global const uint* x, global uint* y) { called(1, x, y); }
        kernel void total(global const uint* x, global uint* y) {
            atomic_add(&y[get_global_id(0) % 2], x[get_global_id(0)]);
        })";

    clsched::Job submit(Kind kind, std::size_t task) {
        using namespace clsched;
        const auto x = in(std::span(x_).subspan(task * length, length));
        const std::span y = std::span(y_).subspan(task * length, length);
        const auto number = static_cast<std::uint32_t>(task);
        const auto go = [&](const Range& range, const char* name, const auto&... arguments) {
            return scheduler_.submit(range, program_.kernel(name)(arguments...), options_);
        };
        switch (kind) {
        case Kind::scalars:
            return go(length, "scalars", task % 256, x, Pair{3, number}, std::uint64_t{task} << 32U,
                      std::array{0U, 0U, 0U, 2 * number}, whole(table_), out(y));
        case Kind::ids: return go(Range{8, 6}.local(4, 2).offset(3, 5), "ids", x, inout(y));
        case Kind::local_sum:
            return go(Range{length}.local(16), "local_sum", x, out(y),
                      local_memory<std::uint32_t>(16));
        case Kind::called: return go(length, "called", number, x, out(y));
        case Kind::reduction: break;
        }
        return go(length, "total", x, reduction(y, std::plus{}, 0));
    }

    static std::size_t expected(Kind kind, std::size_t task, std::size_t i) {
        const std::size_t first = task * length;
        switch (kind) {
        case Kind::scalars: return first + i + (task % 256) + (6 * task) + (i % 7);
        case Kind::ids: return first + i + 3 + (10 * (i % 8 / 4)) + 300;
        case Kind::local_sum: return (2 * (first + (i / 16 * 16))) + 15 - (i % 16);
        case Kind::called: return (first + i) * task;
        case Kind::reduction: break;
        }
        return i < 2 ? 24 * (first + i + 23) : 0;
    }

    clsched::Scheduler& scheduler_;
    clsched::JobOptions options_;
    clsched::Program program_{source};
    clsched::Buffer<std::uint32_t> table_;
    Numbers x_;
    Numbers y_;
};

} // namespace test
