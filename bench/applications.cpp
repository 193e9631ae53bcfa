// The examples' work, at full size.

#include "kernels/walk.hpp"
#include "peers/opencl.hpp"
#include "timing.hpp"

#include <clsched/clsched.hpp>
#include <clsched/library_step.hpp>

#ifdef HAVE_VKFFT
#include "fft_plan.hpp"
#endif

#include <numeric>

namespace bench {
namespace {

#ifdef HAVE_VKFFT
struct Signal {
    explicit Signal(const Setting& setting)
        : transforms(setting.pick(65536U, 256U)), runs(setting.pick(5, 1)),
          samples(transforms * FftPlan::points) {
        refill();
    }

    void refill() {
        for (std::size_t a = 0; a < samples.size(); ++a) {
            samples[a] = {static_cast<float>(a % period), static_cast<float>(a % period)};
        }
    }

    Measurement measure(const std::function<void()>& run) {
        return repeat(2, runs, 1e3, run, [&] {
            for (std::size_t first = 0; first < samples.size(); first += FftPlan::points) {
                require(is_transform_of_ramp(std::span(samples).subspan(first),
                                             static_cast<double>(first % period)),
                        "a transform");
            }
            refill();
        });
    }

    /// The ramp starts again before its constant term would drown the other bins.
    static constexpr std::size_t period = 61 * FftPlan::points;
    std::size_t transforms;
    int runs;
    std::vector<std::complex<float>> samples;
};

Measurement blocking_fft(const Setting& setting, std::size_t at_once) {
    Signal signal(setting);
    at_once = std::min(at_once, signal.transforms);
    const Peer peer(kernels::walk);
    FftPlan plan(peer.context(), peer.device(), at_once);
    const std::size_t count = at_once * FftPlan::points;
    const std::size_t bytes = count * sizeof(signal.samples[0]);
    const cl::Buffer buffer(peer.context, CL_MEM_READ_WRITE, bytes);
    return signal.measure([&] {
        for (std::size_t at = 0; at < signal.samples.size(); at += count) {
            peer.queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes, &signal.samples[at]);
            plan.enqueue(peer.queue(), buffer(), at_once);
            peer.queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, &signal.samples[at]);
        }
    });
}

Measurement our_fft(const Setting& setting) {
    Signal signal(setting);
    clsched::Scheduler scheduler;
    const clsched::LibraryStep fft{
        [](const clsched::LibraryDevice& on) { return FftPlan(on.context(), on.device()); },
        [](FftPlan& plan, const clsched::LibraryCall& call, const cl::Buffer& slice) {
            plan.enqueue(call.queue(), slice(), call.chunk.size());
        }};
    const clsched::Task task = fft(clsched::inout(signal.samples));
    build_everywhere(scheduler, task);
    return signal.measure([&] {
        scheduler.parallel_for(clsched::Range{signal.transforms}.local(FftPlan::block), task)
            .wait();
    });
}
#else
Measurement our_fft(const Setting& /*setting*/) {
    throw Unavailable("not built: VkFFT was not found");
}

Measurement blocking_fft(const Setting& setting, std::size_t /*at_once*/) {
    return our_fft(setting);
}
#endif

Measurement narrow_kernels(const Setting& setting, int exec_queues) {
    constexpr std::size_t width = 256;
    const std::size_t tasks = setting.pick(64U, 4U);
    const unsigned steps = setting.pick(150'000U, 100U);
    std::vector<unsigned> expected(width);
    std::iota(expected.begin(), expected.end(), 1U);
    const std::vector<unsigned> seeds = expected;
    for (unsigned step = 0; step < steps; ++step) {
        for (unsigned& value : expected) {
            value ^= value << 13U;
            value ^= value >> 17U;
            value ^= value << 5U;
        }
    }
    clsched::Scheduler scheduler({.devices = main_device().index, .exec_queues = exec_queues});
    const clsched::Kernel walk = clsched::Program{kernels::walk}.kernel("walk");
    std::vector<std::vector<unsigned>> states(tasks, seeds);
    const auto run = [&] {
        for (std::vector<unsigned>& state : states) {
            scheduler.submit(width, walk(steps, clsched::inout(state)));
        }
        scheduler.wait_all();
    };
    return repeat(1, setting.pick(5, 1), 1e3, run, [&] {
        for (std::vector<unsigned>& state : states) {
            require(std::exchange(state, seeds) == expected, "a walk");
        }
    });
}

} // namespace

Benchmark fft_benchmark() {
    const std::string group = "512 MiB in a std::vector";
    return {
        "fft",
        "FFTs of 1,024 points with VkFFT, in place",
        "real hardware",
        {{group, "blocking loop", "ms",
          [](const Setting& setting) { return blocking_fft(setting, 1024); }, "pieces of 8 MiB"},
         {group, "blocking loop", "ms",
          [](const Setting& setting) { return blocking_fft(setting, 16384); }, "pieces of 128 MiB"},
         {group, "clsched", "ms", our_fft}}};
}

Benchmark overlap_benchmark() {
    const std::string group = "64 tasks of 256 work-items";
    return {"overlap",
            "narrow kernels on one device",
            "real hardware",
            {{group, "clsched, one exec queue", "ms",
              [](const Setting& setting) { return narrow_kernels(setting, 1); }},
             {group, "clsched, two exec queues", "ms",
              [](const Setting& setting) { return narrow_kernels(setting, 2); }}}};
}

} // namespace bench
