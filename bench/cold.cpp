// What a process pays once: its start, its pools, and host memory.

#include "kernels/stream.hpp"
#include "peers/opencl.hpp"
#include "stream_work.hpp"
#include "timing.hpp"

#include <clsched/clsched.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace bench {
namespace {

constexpr double mebibyte = 1 << 20;

/// Each row has a fresh process, so this is its first use of OpenCL.
Measurement from_the_start(const std::function<Measurement(const StreamWork&)>& method) {
    const StreamWork work{.count = 1024, .task = 1024, .warm_ups = 0, .runs = 1};
    const double start = now();
    const Measurement measurement = method(work);
    return {.values = {1e3 * (measurement.first_done_at - start)}};
}

Measurement first_stream(const Setting& setting, bool pinned) {
    StreamWork work = balanced_stream(setting, pinned);
    work.warm_ups = 0;
    work.runs = 1;
    return clsched_stream(work);
}

double peak_mebibytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) /
           1024; // NOLINT(cppcoreguidelines-pro-type-union-access)
}

Measurement memory_beyond(const Setting& setting, std::size_t gibibytes) {
    const std::size_t count = gibibytes << setting.pick(28U, 18U);
    const double data = static_cast<double>(count * sizeof(float)) / mebibyte;
    if (1.5 * data * mebibyte >
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE))) {
        throw Unavailable("the host has too little memory");
    }
    clsched::Scheduler scheduler;
    const clsched::Kernel stream = clsched::Program{kernels::stream}.kernel("stream");
    std::vector<float> x;
    build_everywhere(scheduler, stream(1, clsched::in(x), clsched::out(x)));
    // PoCL's compiler takes its memory at a kernel's first launches, narrow and wide.
    for (const clsched::DeviceInfo& device : scheduler.devices()) {
        for (const std::size_t width : {1U << 8U, 1U << 16U}) {
            x.assign(width, 0);
            scheduler
                .submit(clsched::Range{width}.local(256),
                        stream(1, clsched::in(x), clsched::out(x)), {.devices = device.index})
                .wait();
        }
    }
    x.clear();
    const double before = peak_mebibytes();
    x.resize(count);
    scheduler.parallel_for(count, stream(1, clsched::in(x), clsched::out(x))).wait();
    require(std::ranges::count(x, 0.001F) == std::ssize(x), "the stream's output");
    return {.values = {std::max(0.0, peak_mebibytes() - before - data)}};
}

} // namespace

Benchmark cold_benchmark() {
    const std::string start = "from the first call to the first result";
    const std::string first = "the stream's first run, with its builds";
    const std::string memory = "peak host memory beyond data and drivers";
    return {"cold",
            "the first use, with the drivers' kernel caches warm",
            "real hardware",
            {{start, "plain OpenCL", "ms",
              [](const Setting&) { return from_the_start(blocking_loop); }},
             {start, "clsched", "ms",
              [](const Setting&) {
                  return from_the_start(
                      [](const StreamWork& work) { return clsched_stream(work); });
              }},
             {first, "clsched, pinned", "ms",
              [](const Setting& setting) { return first_stream(setting, true); }},
             {first, "clsched, std::vector", "ms",
              [](const Setting& setting) { return first_stream(setting, false); }},
             {memory, "clsched, 1 GiB", "MiB",
              [](const Setting& setting) { return memory_beyond(setting, 1); }},
             {memory, "clsched, 10 GiB", "MiB",
              [](const Setting& setting) { return memory_beyond(setting, 10); }},
             {memory, "clsched, 30 GiB", "MiB",
              [](const Setting& setting) { return memory_beyond(setting, 30); }}},
            [](const Setting& setting) {
                // This fills the caches.
                clsched_stream({.count = 1024, .task = 1024, .runs = 1});
                blocking_loop({.count = 1024, .task = 1024, .runs = 1});
                return balanced_rounds(setting);
            }};
}

} // namespace bench
