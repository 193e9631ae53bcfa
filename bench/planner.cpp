// The planner alone, at sizes that no machine has.

#include "benchmark.hpp"
#include "simulation.hpp"
#include "sweep.hpp"
#include "timing.hpp"

#include <fmt/core.h>

namespace bench {
namespace {

/// Speeds from 1 to 16. With `tasks` zero it is one split job of 2 s.
Measurement simulate(std::size_t count, std::size_t tasks) {
    std::vector<sim::Device> devices(count);
    double speed = 0;
    for (std::size_t i = 0; i < count; ++i) {
        speed += devices[i].items_per_second = 1e6 * static_cast<double>(1 + (i * 15 / 7 % 16));
    }
    sim::Simulation simulation(devices);
    constexpr double task_items = 32768;
    const auto units = static_cast<std::uint64_t>(2 * speed / 64);
    const double items =
        tasks == 0 ? 64 * static_cast<double>(units) : task_items * static_cast<double>(tasks);
    for (std::size_t i = 0; i < std::max<std::size_t>(tasks, 1); ++i) {
        simulation.add(tasks == 0 ? clsched::plan::Shape{.units = units, .items_per_unit = 64}
                                  : clsched::plan::Shape{.items_per_unit = task_items});
    }
    double simulated = 0;
    const double seconds = seconds_of([&] { simulated = simulation.run(); });
    double done = 0;
    for (const sim::Tally& tally : simulation.tallies) {
        done += tally.items;
    }
    require(done == items, "the items done");
    return {.values = {1e6 * seconds / static_cast<double>(simulation.decisions)},
            .note = fmt::format("efficiency {:.4f}", items / speed / simulated)};
}

} // namespace

Benchmark planner_benchmark() {
    Benchmark benchmark{"planner", "the host's time for each decision, the simulator's included",
                        "simulation"};
    for (const std::size_t devices : {8U, 64U, 1024U}) {
        const std::string group = fmt::format("{} devices, with speeds from 1 to 16", devices);
        for (const std::size_t tasks : {10'000U, 100'000U, 1'000'000U, 0U}) {
            benchmark.rows.push_back(
                {group, tasks == 0 ? "one split job of 2 s" : fmt::format("{} queued tasks", tasks),
                 "us", [=](const Setting& setting) {
                     return simulate(setting.pick(devices, devices / 8),
                                     setting.pick(tasks, tasks / 1000));
                 }});
        }
    }
    return benchmark;
}

Benchmark scaling_benchmark() {
    Benchmark benchmark{"scaling",
                        "the worst time of several devices, over that of the best one alone",
                        "simulation"};
    for (const sim::Pattern pattern : sim::patterns) {
        for (const std::size_t devices : {2U, 4U, 8U}) {
            benchmark.rows.push_back(
                {sim::name_of(pattern), fmt::format("{} devices", devices), "",
                 [=](const Setting& setting) {
                     const sim::Extremes found =
                         sim::sweep(pattern, devices, setting.pick(4000U, 10U));
                     return Measurement{
                         .values = {found.worst},
                         .note = fmt::format("{}; {:.3f} while it learns; the best is {:.3f}",
                                             found.worst_case, found.worst_at_first, found.best)};
                 }});
        }
    }
    return benchmark;
}

} // namespace bench
