// Data that stays on the devices.

#include "graph_work.hpp"
#include "heat_wave.hpp"
#include "kernels/graph.hpp"
#include "kernels/heat.hpp"
#include "peers/opencl.hpp"
#include "timing.hpp"
#include "virtual_gpu.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace bench {
namespace {

struct Heat {
    Heat(std::array<std::size_t, 3> size, int steps_in_a_run)
        : sides(size), steps(steps_in_a_run),
          wave(size, {1 + std::floor(static_cast<double>(size[0]) / 50),
                      1 + std::floor(static_cast<double>(size[1]) / 25),
                      1 + std::floor(static_cast<double>(size[2]) / 35)}) {}

    /// In milliseconds a step.
    Measurement measure(int runs, const std::function<void()>& run,
                        const std::function<std::vector<float>()>& read) const {
        int done = 0;
        return repeat(1, runs, 1e3 / steps, run,
                      [&] { require(wave.is_after(read(), done += steps), "the grid"); });
    }

    std::array<std::size_t, 3> sides;
    int steps;
    HeatWave wave;
};

Heat real_heat(const Setting& setting) {
    const std::size_t side = setting.pick(512U, 64U);
    return {{side, side, side},
            setting.pick(main_device().type == clsched::DeviceType::cpu ? 4 : 200, 2)};
}

Measurement heat_by_hand(const Setting& setting, const cl::NDRange& group) {
    const Heat heat = real_heat(setting);
    const Peer peer(kernels::heat);
    std::vector<float> cells = heat.wave.start();
    const std::size_t bytes = cells.size() * sizeof(float);
    const cl::Buffer a(peer.context, CL_MEM_COPY_HOST_PTR, bytes, cells.data());
    const cl::Buffer b(peer.context, CL_MEM_READ_WRITE, bytes);
    const std::array kernels{peer.kernel("heat", HeatWave::rate, a, b),
                             peer.kernel("heat", HeatWave::rate, b, a)};
    const auto run = [&] {
        for (int step = 0; step < heat.steps; ++step) {
            peer.queue.enqueueNDRangeKernel(kernels.at(step % 2 == 0 ? 0 : 1), cl::NullRange,
                                            {heat.sides[0], heat.sides[1], heat.sides[2]}, group);
        }
        peer.queue.finish();
    };
    return heat.measure(setting.pick(5, 1), run, [&] {
        peer.queue.enqueueReadBuffer(a, CL_TRUE, 0, bytes, cells.data());
        return cells;
    });
}

/// `around` runs the steps of each run.
Measurement our_heat(const Heat& heat, int runs,
                     const std::function<void(const std::function<void()>&)>& around) {
    clsched::Scheduler scheduler;
    const clsched::Kernel kernel = clsched::Program{kernels::heat}.kernel("heat");
    auto now = scheduler.buffer(heat.wave.start());
    auto next = scheduler.buffer<float>(now.size());
    const auto task = [&] {
        return kernel(HeatWave::rate, clsched::in(now).halo(1), clsched::out(next));
    };
    build_everywhere(scheduler, task());
    const auto steps = [&] {
        for (int step = 0; step < heat.steps; ++step) {
            scheduler.parallel_for({heat.sides[0], heat.sides[1], heat.sides[2]}, task());
            std::swap(now, next);
        }
        scheduler.wait_all();
    };
    return heat.measure(runs, [&] { around(steps); }, [&] { return now.read(); });
}

Measurement virtual_heat(const Setting& setting) {
    vgpu::install();
    const Heat heat({16, 16, 512}, setting.pick(100, 4));
    const double ideal = setting.pick(20e-3, 1e-3);
    const double cells = 16 * 16 * 512;
    std::vector<vgpu::Gpu> gpus;
    for (const double speed : {1, 1, 2, 4}) {
        // The fastest computes on a cell 30 times as fast as its link moves one, as a real GPU
        // does.
        const double fastest = cells / ideal / 2;
        gpus.push_back({.items_per_second = fastest * speed / 4,
                        .link_bytes_per_second = fastest * sizeof(float) / 30,
                        .latency = 10e-6});
    }
    vgpu::configure(gpus);
    const auto moved = [&] {
        std::array<double, 2> bytes{};
        for (std::size_t i = 0; i < gpus.size(); ++i) {
            bytes[0] += static_cast<double>(vgpu::statistics(i).bytes_up);
            bytes[1] += static_cast<double>(vgpu::statistics(i).bytes_down);
        }
        return bytes;
    };
    // Two planes at each of three boundaries.
    const double halos = 6.0 * 16 * 16 * sizeof(float) * heat.steps;
    std::vector<double> up;
    std::vector<double> down;
    Measurement measurement =
        our_heat(heat, setting.pick(5, 1), [&](const std::function<void()>& steps) {
            const auto before = moved();
            steps();
            up.push_back((moved()[0] - before[0]) / halos);
            down.push_back((moved()[1] - before[1]) / halos);
        });
    require(vgpu::loaded() && vgpu::take_violations().empty(), "the use of the virtual GPUs");
    for (double& value : measurement.values) {
        value = 1e3 * ideal / value;
    }
    // The first run is the warm-up.
    const auto mean = [](const std::vector<double>& values) {
        return std::reduce(values.begin() + 1, values.end()) /
               static_cast<double>(values.size() - 1);
    };
    measurement.note =
        fmt::format("{:.2f} times the halos' bytes go up, and {:.2f} down", mean(up), mean(down));
    measurement.cores.reset();
    return measurement;
}

/// The driver's own cost. It tracks nothing, since one queue runs the tasks in their order.
Measurement graph_by_hand(const GraphWork& work) {
    const Peer peer(kernels::graph);
    std::vector<cl::Buffer> buffers;
    buffers.reserve(work.arrays.size());
    for (const GraphWork::Array& array : work.arrays) {
        buffers.emplace_back(peer.queue, array.begin(), array.end(), false);
    }
    cl::Kernel absorb = peer.kernel("absorb");
    const auto run = [&] {
        for (const auto [from, to] : work.tasks) {
            absorb.setArg(0, buffers[from]);
            absorb.setArg(1, buffers[to]);
            peer.queue.enqueueNDRangeKernel(absorb, cl::NullRange, work.arrays[to].size());
        }
        peer.queue.finish();
    };
    return work.measure(run, [&](std::size_t i) {
        GraphWork::Array array(work.arrays[i].size());
        cl::copy(peer.queue, buffers[i], array.begin(), array.end());
        return array;
    });
}

Measurement our_graph(const GraphWork& work, const clsched::Filter& devices) {
    clsched::Scheduler scheduler({.devices = devices});
    const clsched::Kernel absorb = clsched::Program{kernels::graph}.kernel("absorb");
    std::vector<clsched::Buffer<std::uint32_t>> buffers;
    buffers.reserve(work.arrays.size());
    for (const GraphWork::Array& array : work.arrays) {
        buffers.push_back(scheduler.buffer(array));
    }
    build_everywhere(scheduler, absorb(clsched::in(buffers[0]), clsched::inout(buffers[1])));
    const auto run = [&] {
        for (const auto [from, to] : work.tasks) {
            scheduler.submit(buffers[to].size(),
                             absorb(clsched::in(buffers[from]), clsched::inout(buffers[to])));
        }
        scheduler.wait_all();
    };
    return work.measure(run, [&](std::size_t i) { return buffers[i].read(); });
}

} // namespace

GraphWork::GraphWork(const Setting& setting) : arrays(32, Array(1024)), runs_(setting.pick(5, 1)) {
    std::mt19937 random(1);
    for (Array& array : arrays) {
        std::ranges::generate(array, std::ref(random));
    }
    while (tasks.size() < setting.pick(10'000U, 100U)) {
        const std::size_t from = random() % arrays.size();
        tasks.push_back({from, (from + 1 + (random() % (arrays.size() - 1))) % arrays.size()});
    }
}

Measurement GraphWork::measure(const std::function<void()>& run,
                               const std::function<Array(std::size_t)>& read) const {
    std::vector<Array> expected = arrays;
    return repeat(1, runs_, 1e6 / static_cast<double>(tasks.size()), run, [&] {
        for (const auto [from, to] : tasks) {
            std::ranges::transform(expected[to], expected[from], expected[to].begin(),
                                   [](std::uint32_t y, std::uint32_t x) { return (y * 3) + x; });
        }
        for (std::size_t i = 0; i < expected.size(); ++i) {
            require(read(i) == expected[i], "an array of the graph");
        }
    });
}

#ifndef HAVE_STARPU
Measurement starpu_graph(const GraphWork& /*work*/, const char* /*policy*/) {
    throw Unavailable("not built: StarPU was not found");
}
#endif

Benchmark resident_benchmark() {
    Benchmark benchmark{"resident", "data that stays on the devices", "real hardware"};
    const std::string heat = "heat3d at 512^3, each step";
    const auto by_hand = [&](const char* variant, const cl::NDRange& group) {
        benchmark.rows.push_back(
            {heat, "a hand-written loop", "ms",
             [=](const Setting& setting) { return heat_by_hand(setting, group); }, variant});
    };
    by_hand("the driver's groups", cl::NullRange);
    by_hand("groups of 64 x 4", {64, 4, 1});
    benchmark.rows.push_back({heat, "clsched", "ms", [](const Setting& setting) {
                                  return our_heat(
                                      real_heat(setting), setting.pick(5, 1),
                                      [](const std::function<void()>& steps) { steps(); });
                              }});
    benchmark.rows.push_back({"heat3d on virtual GPUs of speeds 1, 1, 2, 4", "clsched's efficiency",
                              "", virtual_heat, "", true});

    const std::string graph = "a graph of 10,000 tasks of 4 KiB, each";
    benchmark.rows.push_back(
        {graph, "clsched, on the peer's device only", "us", [](const Setting& setting) {
             return our_graph(GraphWork(setting), main_device().index);
         }});
    benchmark.rows.push_back({graph, "clsched", "us", [](const Setting& setting) {
                                  return our_graph(GraphWork(setting), {});
                              }});
    for (const char* policy : {"eager", "dmda", "lws"}) {
        benchmark.rows.push_back(
            {graph, "StarPU", "us",
             [=](const Setting& setting) { return starpu_graph(GraphWork(setting), policy); },
             policy});
    }
    benchmark.rows.push_back(
        {graph, "the launches alone, on one queue", "us",
         [](const Setting& setting) { return graph_by_hand(GraphWork(setting)); }});
    return benchmark;
}

} // namespace bench
