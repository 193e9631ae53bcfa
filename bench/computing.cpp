// Benchmarks whose time goes in kernels.

#include "kernels/key_search.hpp"
#include "kernels/mandelbrot.hpp"
#include "kernels/shuffle.hpp"
#include "peers/opencl.hpp"
#include "stream_work.hpp"
#include "timing.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

namespace bench {
namespace {

/// From another implementation of SHA-256: Python's hashlib.
constexpr cl_ulong secret_key = 1'000'003;
constexpr cl_ulong secret_prefix = 0x842ae81de9fd62c6;
constexpr cl_uint keys_per_item = 16;
constexpr std::size_t least_search = 1U << 16U;

Measurement plain_search(std::size_t items, int runs) {
    const Peer peer(kernels::key_search);
    cl_ulong found = 0;
    const cl::Buffer buffer(peer.context, CL_MEM_READ_WRITE, sizeof(found));
    const cl::Kernel kernel = peer.kernel("key_search", secret_prefix, keys_per_item, buffer);
    const auto run = [&] {
        peer.queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, sizeof(found), &found);
        peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, items, 256);
        peer.queue.enqueueReadBuffer(buffer, CL_TRUE, 0, sizeof(found), &found);
    };
    return repeat(1, runs, 1e3, run,
                  [&] { require(std::exchange(found, 0) == secret_key, "the key"); });
}

/// Work-items that the main device searches in a second.
double search_speed(const Setting& setting) {
    std::size_t items = least_search;
    for (;;) {
        const double seconds = median(plain_search(items, 1).values) / 1e3;
        if (seconds > 0.05 || setting.quick) {
            return static_cast<double>(items) / seconds;
        }
        items *= 16;
    }
}

std::size_t search_lasting(const Setting& setting, double seconds) {
    const auto items = static_cast<std::size_t>(setting.calibration * seconds);
    return setting.pick(std::max(items / least_search, std::size_t{1}) * least_search,
                        least_search);
}

/// One split job, or `tasks` whole ones that each search the same keys.
Measurement our_search(std::size_t items, std::size_t tasks, int runs,
                       const clsched::Filter& devices) {
    clsched::Scheduler scheduler({.devices = devices});
    const clsched::Kernel search = clsched::Program{kernels::key_search}.kernel("key_search");
    std::vector<cl_ulong> found(std::max<std::size_t>(tasks, 1));
    const auto task = [&](std::size_t i) {
        return search(secret_prefix, keys_per_item, clsched::reduction(found[i], std::bit_or{}, 0));
    };
    build_everywhere(scheduler, task(0));
    const auto run = [&] {
        for (std::size_t i = 0; i < found.size(); ++i) {
            tasks == 0 ? scheduler.parallel_for(items, task(i)) : scheduler.submit(items, task(i));
        }
        scheduler.wait_all();
    };
    return repeat(1, runs, 1e3, run, [&] {
        for (cl_ulong& key : found) {
            require(std::exchange(key, 0) == secret_key, "the key");
        }
    });
}

/// Context switches of the library's threads, which it names.
double switches() {
    double total = 0;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
        std::ifstream status(thread.path() / "status");
        std::string word;
        if (status >> word >> word && word.starts_with("clsched-") && word != "clsched-bench") {
            for (double count = 0; status >> word;) {
                total += word.ends_with("ctxt_switches:") && status >> count ? count : 0;
            }
        }
    }
    return total;
}

Measurement idle_wake_ups(const Setting& setting) {
    clsched::Scheduler scheduler;
    cl_ulong found = 0;
    const auto task = clsched::Program{kernels::key_search}.kernel("key_search")(
        secret_prefix, keys_per_item, clsched::reduction(found, std::bit_or{}, 0));
    build_everywhere(scheduler, task);
    scheduler.parallel_for(least_search, task).wait();
    require(found == secret_key, "the key");
    // A slower device may still be running a chunk that it has lost.
    const auto pause = [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(setting.pick(2000, 20)));
    };
    pause();
    const double before = switches();
    if (before == 0) {
        throw Unavailable("this kernel does not count context switches");
    }
    Measurement measurement = repeat(0, 1, 1, pause, [] {});
    measurement.values = {switches() - before};
    return measurement;
}

/// The GPU alone, or every device.
clsched::Filter gpu_or_all(bool all) {
    if (main_device().type != clsched::DeviceType::gpu || clsched::devices("cpu").empty()) {
        throw Unavailable("it needs a GPU and a CPU device");
    }
    return all ? clsched::Filter() : clsched::Filter(main_device().index);
}

/// Checks every 997th output against `reference`, which is far too slow for all of them.
template <class T, class Reference>
Measurement measure_mixed(bool all, const clsched::Range& range, const clsched::Task& task,
                          std::vector<T>& outputs, Reference reference) {
    clsched::Scheduler scheduler({.devices = gpu_or_all(all)});
    build_everywhere(scheduler, task);
    constexpr std::size_t step = 997;
    std::vector<T> expected;
    for (std::size_t i = 0; i < outputs.size(); i += step) {
        expected.push_back(reference(i));
    }
    clsched::Job job;
    const auto run = [&] {
        job = scheduler.parallel_for(range, task);
        job.wait();
    };
    Measurement measurement = repeat(2, 7, 1e3, run, [&] {
        for (std::size_t i = 0; i < outputs.size(); i += step) {
            require(std::exchange(outputs[i], T{1}) == expected[i / step], "a sampled output");
        }
    });
    double on_cpus = 0;
    for (std::size_t i = 0; i < scheduler.devices().size(); ++i) {
        const bool is_cpu = scheduler.devices()[i].type == clsched::DeviceType::cpu;
        on_cpus += is_cpu ? static_cast<double>(job.report().devices[i].items) : 0;
    }
    measurement.note = all ? fmt::format("the CPU took {:.2f}%",
                                         100 * on_cpus / static_cast<double>(outputs.size()))
                           : "";
    return measurement;
}

Measurement mixed_mandelbrot(bool all) {
    constexpr std::size_t side = 8192;
    constexpr int limit = 20'000;
    constexpr float step = 2.5F / side;
    std::vector<float> counts(side * side);
    const auto task = clsched::Program{kernels::mandelbrot}.kernel("mandelbrot")(
        -2, 1.25, step, limit, 1, clsched::out(counts));
    return measure_mixed(all, {side, side}, task, counts, [&](std::size_t i) {
        const std::size_t row = i / side;
        const float re = std::fma(static_cast<float>(i % side), step, -2.0F);
        const float im = std::fma(static_cast<float>(row), -step, 1.25F);
        int count = 0;
        for (float x = 0, y = 0; count < limit && std::fma(x, x, y * y) < 256; ++count) {
            const float next = std::fma(x, x, std::fma(-y, y, re));
            y = std::fma(x + x, y, im);
            x = next;
        }
        return static_cast<float>(count < limit ? count : 0);
    });
}

Measurement mixed_shuffle(bool all) {
    constexpr std::uint32_t cards = 4096;
    std::vector<std::uint32_t> scores(1U << 22U);
    const auto task = clsched::Program{kernels::shuffle}.kernel("shuffle")(1, clsched::out(scores));
    return measure_mixed(all, scores.size(), task, scores, [&](std::size_t seed) {
        std::vector<std::uint32_t> deck(cards);
        std::iota(deck.begin(), deck.end(), 0U);
        auto state = static_cast<std::uint32_t>(seed);
        std::uint32_t score = 0;
        for (std::uint32_t i = 0; i < cards; ++i) {
            state = (state * 1664525U) + 1013904223U;
            std::swap(deck[i], deck[state >> 20U]);
            score += deck[i] ^ i;
        }
        return score;
    });
}

} // namespace

Benchmark compute_benchmark() {
    const std::string group = "about 1 s";
    return {"compute",
            "a SHA-256 key search",
            "real hardware",
            {{group, "one plain launch", "ms",
              [](const Setting& setting) {
                  return plain_search(search_lasting(setting, 1), setting.pick(3, 1));
              }},
             {group, "clsched", "ms",
              [](const Setting& setting) {
                  return our_search(search_lasting(setting, 1), 0, setting.pick(3, 1), {});
              }}},
            search_speed};
}

Benchmark quiet_benchmark() {
    const auto long_kernels = [](const Setting& setting) {
        return our_search(search_lasting(setting, 0.1), setting.pick(10U, 2U), setting.pick(3, 1),
                          main_device().index);
    };
    return {"quiet",
            "what the host pays while it waits",
            "real hardware",
            {{"ten kernels of 100 ms", "clsched", "ms", long_kernels},
             {"2 s idle", "clsched", "wake-ups", idle_wake_ups}},
            search_speed};
}

Benchmark mixed_benchmark() {
    Benchmark benchmark{
        "mixed", "a GPU alone, and with the CPU device", "real hardware", {}, balanced_rounds};
    const auto add = [&](const char* group,
                         const std::function<Measurement(const Setting&, bool)>& measure) {
        for (const bool all : {false, true}) {
            benchmark.rows.push_back(
                {group, all ? "GPU and CPU" : "GPU alone", "ms", [=](const Setting& setting) {
                     gpu_or_all(all);
                     return measure(setting, all);
                 }});
        }
    };
    for (const bool pinned : {true, false}) {
        add(pinned ? "the stream, pinned" : "the stream, std::vector",
            [=](const Setting& setting, bool all) {
                return clsched_stream(balanced_stream(setting, pinned),
                                      all ? Ours::every_device : Ours::one_device);
            });
    }
    add("Mandelbrot, 8192 x 8192", [](const Setting&, bool all) { return mixed_mandelbrot(all); });
    add("shuffles of a private 16 KiB deck",
        [](const Setting&, bool all) { return mixed_shuffle(all); });
    return benchmark;
}

} // namespace bench
