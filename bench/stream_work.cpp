#include "stream_work.hpp"

#include "kernels/stream.hpp"
#include "peers/opencl.hpp"
#include "timing.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <span>
#include <thread>

namespace bench {
namespace {

/// Inputs repeat, so that the reference is cheap. A prime, so that a misplaced piece shows.
constexpr std::size_t period = 4093;

float input(std::size_t i) {
    return static_cast<float>(i % period);
}

template <class Vector>
Measurement run_ours(clsched::Scheduler& scheduler, const StreamWork& work, Vector& x, Vector& y) {
    using clsched::in, clsched::out;
    const clsched::Kernel stream = clsched::Program{kernels::stream}.kernel("stream");
    if (work.warm_ups > 0) {
        build_everywhere(scheduler,
                         stream(1, in(std::span(x).first(0)), out(std::span(y).first(0))));
    }
    return measure_stream(work, x.data(), y.data(), [&] {
        if (work.task == 0) {
            scheduler.parallel_for(work.count, stream(work.rounds, in(x), out(y))).wait();
        } else if (work.task == work.count) {
            scheduler.submit(work.count, stream(work.rounds, in(x), out(y))).wait();
        } else {
            const auto submit_share = [&](std::size_t share) {
                const std::size_t length = work.count / work.threads;
                for (std::size_t at = share * length; at < (share + 1) * length; at += work.task) {
                    scheduler.submit(work.task,
                                     stream(work.rounds, in(std::span(x).subspan(at, work.task)),
                                            out(std::span(y).subspan(at, work.task))));
                }
            };
            std::vector<std::jthread> others;
            while (others.size() + 1 < work.threads) {
                others.emplace_back(submit_share, others.size() + 1);
            }
            submit_share(0);
            others.clear();
            scheduler.wait_all();
        }
    });
}

} // namespace

Measurement measure_stream(const StreamWork& work, float* x, float* y,
                           const std::function<void()>& run, const std::function<void()>& reclaim) {
    std::vector<float> expected(period);
    for (std::size_t i = 0; i < period; ++i) {
        expected[i] = input(i);
        for (int round = 0; round < work.rounds; ++round) {
            expected[i] = std::fma(expected[i], 0.999F, 0.001F);
        }
    }
    for (std::size_t i = 0; i < work.count; ++i) {
        x[i] = input(i);
    }
    std::fill_n(y, work.count, -1.0F);
    return repeat(work.warm_ups, work.runs, work.scale, run, [&] {
        reclaim();
        for (std::size_t at = 0; at < work.count; at += period) {
            const std::size_t length = std::min(period, work.count - at);
            require(std::equal(y + at, y + at + length, expected.begin()), "the stream's output");
            std::fill_n(y + at, length, -1.0F);
        }
    });
}

Measurement with_best_piece(const StreamWork& work,
                            const std::function<Measurement(std::size_t)>& measure) {
    if (work.task != 0) {
        return measure(work.task);
    }
    Measurement best;
    for (const std::size_t mebibytes : {8U, 32U}) {
        Measurement measurement = measure(std::min(work.count, (mebibytes << 20U) / sizeof(float)));
        if (best.values.empty() || median(measurement.values) < median(best.values)) {
            best = std::move(measurement);
            best.note = fmt::format("pieces of {} MiB", mebibytes);
        }
    }
    return best;
}

StreamWork balanced_stream(const Setting& setting, bool pinned) {
    return {.count = std::size_t{1} << setting.pick(28U, 20U),
            .rounds = static_cast<int>(setting.calibration),
            .pinned = pinned,
            .warm_ups = setting.pick(2, 1),
            .runs = setting.pick(7, 1)};
}

Measurement clsched_stream(const StreamWork& work, Ours how) {
    // A real file, since writing it is part of the cost. It has no name for long.
    const std::filesystem::path trace =
        std::filesystem::temp_directory_path() / fmt::format("clsched-bench-{}.json", getpid());
    clsched::Scheduler scheduler({.devices = how == Ours::one_device
                                                 ? clsched::Filter(main_device().index)
                                                 : clsched::Filter(),
                                  .trace = how == Ours::traced ? trace.string() : ""});
    std::filesystem::remove(trace);
    if (work.pinned) {
        auto x = scheduler.pinned<float>(work.count);
        auto y = scheduler.pinned<float>(work.count);
        return run_ours(scheduler, work, x, y);
    }
    std::vector<float> x(work.count);
    std::vector<float> y(work.count);
    if (how != Ours::pinned_in_place) {
        return run_ours(scheduler, work, x, y);
    }
    const double start = now();
    const std::array pins{scheduler.pin(x), scheduler.pin(y)};
    const double pinning = now() - start;
    Measurement measurement = run_ours(scheduler, work, x, y);
    measurement.note = fmt::format("after {:.0f} ms to open the device and pin", 1e3 * pinning);
    return measurement;
}

void add_peers(Benchmark& benchmark, const std::string& group, const std::string& unit,
               const std::function<StreamWork(const Setting&)>& work) {
    benchmark.rows.push_back(
        {group, "three queues on driver callbacks", unit, [=](const Setting& setting) {
             return three_queues(work(setting), Refill::on_callbacks);
         }});
    benchmark.rows.push_back(
        {group, "three queues on blocking waits", unit,
         [=](const Setting& setting) { return three_queues(work(setting), Refill::after_waits); }});
    benchmark.rows.push_back(
        {group, "Boost.Compute, four queues", unit,
         [=](const Setting& setting) { return boost_compute_queues(work(setting)); }});
    for (const char* policy : {"eager", "dmda", "lws"}) {
        benchmark.rows.push_back(
            {group, "StarPU", unit,
             [=](const Setting& setting) { return starpu_stream(work(setting), policy); }, policy});
    }
    benchmark.rows.push_back({group, "CUDA streams", unit,
                              [=](const Setting& setting) { return cuda_streams(work(setting)); }});
}

#ifndef HAVE_STARPU
Measurement starpu_stream(const StreamWork& /*work*/, const char* /*policy*/) {
    throw Unavailable("not built: StarPU was not found");
}
#endif

#ifndef HAVE_CUDA
Measurement cuda_streams(const StreamWork& /*work*/) {
    throw Unavailable("not built: nvcc was not found");
}
#endif

} // namespace bench
