#include "sweep.hpp"

#include "simulation.hpp"

#include <fmt/core.h>

namespace sim {
namespace {

constexpr double items = 1U << 18U;

/// For the first half of the jobs, and for the second.
std::array<Seconds, 2> time_on(std::vector<Device> devices, Pattern pattern, std::size_t jobs) {
    Simulation simulation(std::move(devices));
    clsched::plan::Shape shape{.units = 1024, .items_per_unit = items / 1024};
    if (pattern == Pattern::host_memory) {
        std::array<Seconds, 2> times{};
        for (std::size_t i = 0; i < jobs; ++i) {
            simulation.add(shape);
            times.at(2 * i / jobs) += simulation.run();
        }
        return times;
    }
    shape.halo_units = pattern == Pattern::stencil ? 8 : 0;
    simulation.add_chain(
        pattern == Pattern::whole_tasks ? clsched::plan::Shape{.items_per_unit = items} : shape,
        jobs, pattern == Pattern::gather);
    return {simulation.run(never, jobs / 2), simulation.run()};
}

} // namespace

const char* name_of(Pattern pattern) {
    constexpr std::array names{"jobs over host memory", "a Buffer updated in place", "a stencil",
                               "a gather from all of a Buffer", "a chain of whole tasks"};
    return names.at(static_cast<std::size_t>(pattern));
}

Extremes sweep(Pattern pattern, std::size_t devices, std::size_t jobs) {
    Extremes extremes;
    for (const Seconds kernel : {50e-6, 200e-6, 1e-3, 5e-3, 50e-3}) {
        for (const double transfer : {0.1, 0.5, 1.0, 3.0, 10.0}) {
            const Device best{.items_per_second = items / kernel,
                              .link_items_per_second = items / (transfer * kernel)};
            const std::array alone = time_on({best}, pattern, jobs);
            for (const double speed : {1.0, 0.25}) {
                std::vector<Device> all(devices, best);
                for (Device& other : std::span(all).first(devices - 1)) {
                    other.items_per_second *= speed;
                }
                const std::array times = time_on(all, pattern, jobs);
                extremes.worst_at_first = std::max(extremes.worst_at_first, times[0] / alone[0]);
                const double ratio = times[1] / alone[1];
                extremes.best = std::min(extremes.best, ratio);
                if (ratio > extremes.worst) {
                    extremes.worst = ratio;
                    extremes.worst_case =
                        fmt::format("kernel {} ms, transfer {} times that, others' speed {}",
                                    1e3 * kernel, transfer, speed);
                }
            }
        }
    }
    return extremes;
}

} // namespace sim
