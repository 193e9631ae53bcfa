// Benchmarks whose time goes in moving data.

#include "kernels/stream.hpp"
#include "peers/opencl.hpp"
#include "stream_work.hpp"
#include "timing.hpp"

#include <clsched/clsched.hpp>

#include <algorithm>

namespace bench {
namespace {

constexpr std::size_t small_task = 1024;

StreamWork many_small(const Setting& setting, bool pinned) {
    const std::size_t tasks = setting.pick(16384U, 64U);
    return {.count = tasks * small_task,
            .task = small_task,
            .pinned = pinned,
            .warm_ups = setting.pick(5, 1),
            .runs = setting.pick(9, 1),
            .scale = 1e6 / static_cast<double>(tasks)};
}

StreamWork one_small(const Setting& setting) {
    return {.count = small_task,
            .task = small_task,
            .warm_ups = setting.pick(200, 1),
            .runs = setting.pick(1001, 1),
            .scale = 1e6};
}

struct Triad {
    explicit Triad(const Setting& setting)
        : count(std::size_t{1} << setting.pick(26U, 20U)), runs(setting.pick(21, 1)), x(count),
          y(count, 2), z(count) {
        for (std::size_t i = 0; i < count; ++i) {
            x[i] = static_cast<float>(i % 4093);
        }
    }

    Measurement measure(const std::function<void()>& run) {
        return repeat(2, runs, 1e3, run, [&] {
            require(
                std::ranges::equal(x, z, [](float in, float out) { return out == (3 * in) + 2; }),
                "the triad");
            std::ranges::fill(z, 0.0F);
        });
    }

    std::size_t count;
    int runs;
    std::vector<float> x;
    std::vector<float> y;
    std::vector<float> z;
};

Measurement plain_triad(const Setting& setting) {
    Triad triad(setting);
    const Peer peer(kernels::stream, cpu_device());
    const auto over = [&](std::vector<float>& data) {
        return cl::Buffer(peer.context, CL_MEM_USE_HOST_PTR, data.size() * sizeof(float),
                          data.data());
    };
    const std::array buffers{over(triad.x), over(triad.y), over(triad.z)};
    const cl::Kernel kernel = peer.kernel("triad", 3.0F, buffers[0], buffers[1], buffers[2]);
    return triad.measure([&] {
        peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, triad.count);
        peer.queue.enqueueReadBuffer(buffers[2], CL_TRUE, 0, triad.count * sizeof(float),
                                     triad.z.data());
    });
}

Measurement our_triad(const Setting& setting) {
    using clsched::in, clsched::out;
    Triad triad(setting);
    clsched::Scheduler scheduler({.devices = cpu_device().index});
    const auto task = clsched::Program{kernels::stream}.kernel("triad")(3, in(triad.x), in(triad.y),
                                                                        out(triad.z));
    return triad.measure([&] { scheduler.parallel_for(triad.count, task).wait(); });
}

} // namespace

Benchmark stream_benchmark() {
    Benchmark benchmark{"stream",
                        "1 GiB up, a kernel as long as the upload, 1 GiB down",
                        "real hardware",
                        {},
                        balanced_rounds};
    for (const bool pinned : {true, false}) {
        const std::string group = pinned ? "pinned memory" : "std::vector";
        const auto work = [=](const Setting& setting) { return balanced_stream(setting, pinned); };
        const auto add = [&](const char* method, auto measure) {
            benchmark.rows.push_back({group, method, "ms", [=](const Setting& setting) {
                                          return measure(work(setting));
                                      }});
        };
        if (pinned) {
            add("the link's duplex floor", link_floor);
        }
        add("clsched", [](const StreamWork& stream) { return clsched_stream(stream); });
        add("clsched, tracing",
            [](const StreamWork& stream) { return clsched_stream(stream, Ours::traced); });
        if (!pinned) {
            add("clsched, with pin(x)", [](const StreamWork& stream) {
                return clsched_stream(stream, Ours::pinned_in_place);
            });
        }
        add("blocking loop", blocking_loop);
        add_peers(benchmark, group, "ms", work);
    }
    return benchmark;
}

Benchmark small_benchmark() {
    Benchmark benchmark{"small", "tasks of 4 KiB up, a trivial kernel, 4 KiB down",
                        "real hardware"};
    const std::string many = "many, from ordinary memory, each";
    const std::string one = "one alone";
    benchmark.rows = {
        {many, "clsched", "us",
         [](const Setting& setting) { return clsched_stream(many_small(setting, false)); }},
        {many, "clsched, from eight threads", "us",
         [](const Setting& setting) {
             StreamWork work = many_small(setting, false);
             work.threads = 8;
             return clsched_stream(work);
         }},
        {many, "clsched, on the peers' device only", "us",
         [](const Setting& setting) {
             return clsched_stream(many_small(setting, false), Ours::one_device);
         }},
        {many, "clsched, tracing", "us",
         [](const Setting& setting) {
             return clsched_stream(many_small(setting, false), Ours::traced);
         }},
        {many, "blocking loop", "us",
         [](const Setting& setting) { return blocking_loop(many_small(setting, false)); }}};
    add_peers(benchmark, many, "us",
              [](const Setting& setting) { return many_small(setting, false); });
    benchmark.rows.insert(
        benchmark.rows.end(),
        {{many, "CUDA streams, from pinned memory", "us",
          [](const Setting& setting) { return cuda_streams(many_small(setting, true)); }},
         {one, "blocking write, run and read", "us",
          [](const Setting& setting) { return blocking_loop(one_small(setting)); }},
         {one, "clsched", "us",
          [](const Setting& setting) { return clsched_stream(one_small(setting)); }},
         {one, "clsched, on the peer's device only", "us", [](const Setting& setting) {
              return clsched_stream(one_small(setting), Ours::one_device);
          }}});
    return benchmark;
}

Benchmark memory_bound_benchmark() {
    const std::string group = "on the CPU device";
    return {"memory-bound",
            "z = a * x + y over arrays of 256 MiB",
            "real hardware",
            {{group, "one plain launch on the host's memory", "ms", plain_triad},
             {group, "clsched", "ms", our_triad}}};
}

} // namespace bench
