// What each item of a job costs as their number grows a hundredfold. A ratio near 1 is linear.

#include "benchmark.hpp"
#include "kernels/basics.hpp"
#include "timing.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <ctime>
#include <fstream>
#include <future>

namespace bench::growth {
namespace {

using clsched::in;
using clsched::inout;
using clsched::out;
using Numbers = std::vector<std::uint32_t>;

constexpr std::size_t width = 64;

/// A field of /proc/self/status, such as "VmRSS:".
double process_status(const std::string& name) {
    std::ifstream file("/proc/self/status");
    std::string word;
    while (file >> word && word != name) {
    }
    double value = 0;
    file >> value;
    return value;
}

/// Both kernels, built and launched once on every device, and the data that a case works on.
struct Bench {
    Bench(std::size_t items, clsched::Options options)
        : count(items), numbers(items * width), scheduler(std::move(options)) {
        for (const clsched::DeviceInfo& device : scheduler.devices()) {
            Numbers x(width);
            Numbers y(width);
            const clsched::Buffer z = scheduler.buffer(x);
            scheduler.submit(width, affine(0, in(x), out(y)).then(advance(0, inout(z))),
                             {.devices = device.index});
            scheduler.wait_all();
        }
    }

    std::span<std::uint32_t> row(std::size_t i) {
        return std::span(numbers).subspan(i * width, width);
    }

    /// Holds back all that follows on `data`, so that it is queued at once, until `release`.
    void hold(auto& data) {
        scheduler.submit(clsched::HostStep{
            [this](std::span<std::uint32_t>) { released.get_future().wait(); }}(inout(data)));
    }

    void release() {
        released.set_value();
        scheduler.wait_all();
    }

    std::size_t count;
    Numbers numbers;
    Numbers first = Numbers(width);
    std::promise<void> released;
    std::string note;
    clsched::Program program{kernels::basics};
    clsched::Kernel affine = program.kernel("affine");
    clsched::Kernel advance = program.kernel("advance");

    clsched::Scheduler scheduler;
};

bool all_are(std::span<const std::uint32_t> numbers, std::uint32_t value) {
    return std::ranges::count(numbers, value) == std::ssize(numbers);
}

/// What `advance` with 1 makes of 0, that many times.
std::uint32_t after_advances(std::size_t times) {
    std::uint32_t value = 0;
    for (; times > 0; --times) {
        value = (value * 3) + 1;
    }
    return value;
}

/// Each task spells its number in binary, with two kernels, so that nothing more is built.
bool kinds(Bench& bench) {
    constexpr unsigned digits = 12;
    bench.hold(bench.first);
    for (std::size_t i = 0; i < bench.count; ++i) {
        clsched::Task task = bench.affine(1, in(bench.first), out(bench.row(i)));
        for (unsigned digit = 0; digit < digits; ++digit) {
            task = task.then((i >> digit) % 2 == 1
                                 ? bench.advance(1, inout(bench.row(i)))
                                 : bench.affine(1, in(bench.first), out(bench.row(i))));
        }
        bench.scheduler.submit(width, std::move(task));
    }
    bench.release();
    // A zero starts the row afresh, so only the ones at the top of the number count.
    for (std::size_t i = 0; i < bench.count; ++i) {
        const int ones = std::countl_one(static_cast<std::uint16_t>(i << (16 - digits)));
        if (!all_are(bench.row(i), after_advances(1 + static_cast<std::size_t>(ones)))) {
            return false;
        }
    }
    return true;
}

bool views_then_readers(Bench& bench) {
    clsched::Buffer buffer = bench.scheduler.buffer<std::uint32_t>(bench.count * width);
    bench.hold(buffer);
    for (std::size_t i = 0; i < bench.count; ++i) {
        bench.scheduler.submit(width, bench.advance(1, inout(buffer.view(i * width, width))));
    }
    for (std::size_t i = 0; i < bench.count; ++i) {
        bench.scheduler.submit(width, bench.affine(1, clsched::whole(buffer), out(bench.row(i))));
    }
    bench.release();
    return all_are(bench.numbers, after_advances(2));
}

bool rising_priorities(Bench& bench) {
    bench.hold(bench.first);
    for (std::size_t i = 0; i < bench.count; ++i) {
        bench.scheduler.submit(width, bench.advance(1, inout(bench.first)),
                               {.priority = static_cast<int>(i)});
    }
    bench.release();
    return all_are(bench.first, after_advances(bench.count));
}

bool steps(Bench& bench) {
    clsched::Task task = bench.advance(1, inout(bench.first));
    for (std::size_t i = 1; i < bench.count; ++i) {
        task = task.then(bench.advance(1, inout(bench.first)));
    }
    bench.scheduler.submit(width, std::move(task)).wait();
    return all_are(bench.first, after_advances(bench.count));
}

bool failures(Bench& bench) {
    std::size_t failed = 0;
    for (std::size_t i = 0; i < bench.count; ++i) {
        const clsched::Job job = bench.scheduler.submit(width, bench.advance(inout(bench.row(i))));
        failed +=
            job.wait_for(std::chrono::minutes(1)) && job.status() == clsched::JobStatus::failed
                ? 1U
                : 0U;
    }
    for (std::size_t errors = 0;; ++errors) {
        try {
            bench.scheduler.wait_all();
            return failed == bench.count && errors > 0;
        } catch (const clsched::Error& error) {
            require(error.code() == clsched::errc::invalid_argument, "the error's code");
        }
    }
}

bool evicted_views(Bench& bench) {
    const clsched::Buffer buffer = bench.scheduler.buffer<std::uint32_t>(bench.count * width);
    for (std::size_t i = 0; i < 2 * bench.count; ++i) {
        bench.scheduler.submit(
            width, bench.advance(1, inout(buffer.view(i % bench.count * width, width))));
    }
    return all_are(buffer.read(), after_advances(2));
}

/// All are open at once, since each waits for its first item's input.
bool streams(Bench& bench) {
    constexpr std::size_t items = 20;
    std::atomic<std::size_t> right = 0;
    bench.hold(bench.first);
    for (std::size_t i = 0; i < bench.count; ++i) {
        bench.scheduler.stream(
            [left = items]() mutable {
                return left-- > 0 ? std::optional(Numbers(width)) : std::nullopt;
            },
            [&](Numbers& item) {
                return bench.scheduler.submit(width, bench.affine(1, in(bench.first), out(item)));
            },
            [&](const Numbers& item) { right += all_are(item, 1) ? 1 : 0; });
    }
    bench.release();
    bench.note = fmt::format(", {} threads", process_status("Threads:"));
    return right == items * bench.count;
}

struct Case {
    const char* title;
    std::size_t least;
    bool (*run)(Bench&);
    /// The device has room for half of the data.
    bool is_crowded = false;
};

Measurement measure(const Case& own, std::size_t count) {
    const std::uint64_t half = count * width * sizeof(std::uint32_t) / 2;
    Bench bench(count, {.memory_limit = own.is_crowded ? half + 65536 : 0});
    // This resets the peak of the resident memory.
    std::ofstream("/proc/self/clear_refs") << "5";
    const double memory = process_status("VmRSS:");
    const std::clock_t start = std::clock();
    require(own.run(bench), "the results");
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    return {.values = {1e6 * seconds / static_cast<double>(count)},
            .note = fmt::format("{:.1f} MiB more{}", (process_status("VmHWM:") - memory) / 1024,
                                bench.note)};
}

} // namespace
} // namespace bench::growth

bench::Benchmark bench::growth_benchmark() {
    using namespace growth;
    Benchmark benchmark{"growth", "the process's CPU time for each of many things",
                        "real hardware"};
    for (const Case& own : {Case{"kinds of task, queued at once", 30, kinds},
                            {"views written, then as many readers of all", 100, views_then_readers},
                            {"a queued chain with rising priorities", 300, rising_priorities},
                            {"steps of one task", 100, steps},
                            {"failures, collected by wait_all", 1000, failures},
                            {"views of a Buffer that is evicted", 300, evicted_views, true},
                            {"open streams", 10, streams}}) {
        for (const std::size_t count : {own.least, 10 * own.least, 100 * own.least}) {
            benchmark.rows.push_back(
                {own.title, fmt::format("clsched, {}", count), "us", [=](const Setting& setting) {
                     return measure(own, setting.pick(count, 2 + (count / 100)));
                 }});
        }
    }
    return benchmark;
}
