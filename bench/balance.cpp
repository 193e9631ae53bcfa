// Balance on virtual GPUs, whose ideal time is known exactly.

#include "kernels/basics.hpp"
#include "peers/opencl.hpp"
#include "peers/splitters.hpp"
#include "timing.hpp"
#include "virtual_gpu.hpp"

#include <clsched/clsched.hpp>

#include <algorithm>
#include <numeric>
#include <span>

namespace bench {
namespace {

struct Mix {
    std::string name;
    std::vector<double> speeds;
    /// What the speeds come to over the whole job, where that is not their sum.
    double capacity = 0;
    /// Whole tasks, or zero for one split job.
    std::size_t tasks = 0;
    std::size_t steps = 1;
    std::function<void(std::vector<vgpu::Gpu>&, double seconds)>
        adjust{}; // NOLINT(readability-redundant-member-init)
};

constexpr std::size_t mix_items = 1'024'000;

void install_gpus(const Mix& mix, double seconds) {
    const double capacity =
        mix.capacity > 0 ? mix.capacity : std::reduce(mix.speeds.begin(), mix.speeds.end());
    std::vector<vgpu::Gpu> gpus;
    for (const double speed : mix.speeds) {
        const double items_per_second = speed / capacity * mix_items / seconds;
        // A transfer takes a tenth of its kernels' time.
        gpus.push_back({.items_per_second = items_per_second * static_cast<double>(mix.steps),
                        .link_bytes_per_second = 10 * items_per_second * sizeof(std::uint32_t),
                        .latency = 10e-6,
                        .ordinary_memory_blocks = false});
    }
    if (mix.adjust) {
        mix.adjust(gpus, seconds);
    }
    vgpu::configure(gpus);
}

/// With a new scheduler, which knows no speeds. Returns the job's time.
double our_balance(const Mix& mix, std::vector<std::uint32_t>& x) {
    clsched::Scheduler scheduler;
    const clsched::Kernel advance = clsched::Program{kernels::basics}.kernel("advance");
    const auto task = [&](std::span<std::uint32_t> part) {
        const clsched::Task step = advance(1, clsched::inout(part));
        return mix.steps == 1 ? step : step.then(step);
    };
    build_everywhere(scheduler, task({}));
    vgpu::start_clock();
    return seconds_of([&] {
        if (mix.tasks == 0) {
            scheduler.parallel_for(x.size(), task(x));
        }
        for (std::size_t i = 0; i < mix.tasks; ++i) {
            const std::size_t length = x.size() / mix.tasks;
            scheduler.submit(length, task(std::span(x).subspan(i * length, length)));
        }
        scheduler.wait_all();
    });
}

using Method = std::function<double(const Mix&, std::vector<std::uint32_t>&)>;

Measurement efficiency(const Setting& setting, const Mix& mix, const Method& method, int runs) {
    vgpu::install();
    Measurement measurement;
    // The first, short run lets PoCL compile.
    for (int run = -1; run < setting.pick(runs, 1); ++run) {
        const double ideal = run < 0 || setting.quick ? 0.02 : 2;
        install_gpus(mix, ideal);
        std::vector<std::uint32_t> x(mix_items);
        std::iota(x.begin(), x.end(), 0U);
        const double seconds = method(mix, x);
        require(vgpu::loaded() && vgpu::take_violations().empty(), "the use of the virtual GPUs");
        for (std::uint32_t i = 0; i < mix_items; ++i) {
            require(x[i] == (mix.steps == 1 ? (3 * i) + 1 : (9 * i) + 4), "an output");
        }
        if (run >= 0) {
            measurement.values.push_back(ideal / seconds);
        }
    }
    return measurement;
}

std::vector<Mix> mixes() {
    using Gpus = std::vector<vgpu::Gpu>;
    const auto slow_link = [](Gpus& gpus, double) {
        for (vgpu::Gpu& gpu : gpus) {
            gpu.link_bytes_per_second /= 10;
        }
        gpus[0].link_bytes_per_second /= 50;
    };
    const auto slowing = [](Gpus& gpus, double seconds) {
        gpus[0].slows_at = seconds / 2;
        gpus[0].slowdown = 4;
    };
    const auto rising = [](Gpus& gpus, double) {
        for (vgpu::Gpu& gpu : gpus) {
            gpu.cost = [](double first, double count) {
                return count * (1 + (99 * (first + (count / 2)) / mix_items)) / 50.5;
            };
        }
    };
    const auto late = [](Gpus& gpus, double) {
        for (vgpu::Gpu& gpu : gpus) {
            gpu.callbacks = vgpu::Callbacks::late;
        }
    };
    return {
        {.name = "8, with speeds from 1 to 16", .speeds = {1, 2, 3, 4, 6, 8, 12, 16}},
        {.name = "2, and one with kernels 50 times slower", .speeds = {0.02, 1, 1}},
        {.name = "2, and one with transfers 50 times slower",
         .speeds = {1, 1, 1},
         .capacity = 2.02,
         .adjust = slow_link},
        {.name = "4, one slowing fourfold midway",
         .speeds = {1, 1, 1, 1},
         .capacity = 3.625,
         .adjust = slowing},
        {.name = "4, cost rising 100-fold along the range",
         .speeds = {1, 1, 1, 1},
         .adjust = rising},
        {.name = "speeds 1, 1, 4, 16; 1,000 whole tasks", .speeds = {1, 1, 4, 16}, .tasks = 1000},
        {.name = "8 equal; 1,000 tasks of two kernels",
         .speeds = std::vector<double>(8, 1),
         .tasks = 1000,
         .steps = 2},
        {.name = "4 equal; callbacks 20 ms late", .speeds = {1, 1, 1, 1}, .adjust = late}};
}

} // namespace

Benchmark balance_benchmark() {
    Benchmark benchmark{
        "balance", "efficiency, the ideal time over the actual, on 2 s jobs with unknown speeds",
        "virtual devices"};
    for (const Mix& mix : mixes()) {
        const auto add = [&](const char* name, const Method& method, int runs) {
            benchmark.rows.push_back({mix.name, name, "", [=](const Setting& setting) {
                                          return efficiency(setting, mix, method, runs);
                                      }});
        };
        const auto by_hand = [](Dealing dealing) {
            return [=](const Mix& own, std::vector<std::uint32_t>& x) {
                return split_by_hand(x, own.tasks == 0 ? 250 : own.tasks, own.steps, dealing);
            };
        };
        add("clsched", our_balance, 3);
        add("even split", by_hand(Dealing::evenly), 1);
        add("first-come queue", by_hand(Dealing::first_come), 1);
    }
    return benchmark;
}

} // namespace bench
