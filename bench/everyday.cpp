// What programs do all day, beside the plain OpenCL calls on one in-order queue.

#include "kernels/everyday.hpp"
#include "kernels/basics.hpp"
#include "peers/cuda_graph.hpp"
#include "peers/opencl.hpp"
#include "timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace bench::everyday {
namespace {

using clsched::in;
using clsched::inout;
using clsched::out;
using Numbers = std::vector<std::uint32_t>;

/// Nothing for plain OpenCL, or else the scheduler's devices.
using Way = std::optional<clsched::Filter>;

Numbers counting(std::size_t count) {
    Numbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0U);
    return numbers;
}

void require_each(const Numbers& numbers, const auto& expected) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        require(numbers[i] == static_cast<std::uint32_t>(expected(i)), "an element");
    }
}

/// A CPU gets less work, so that a row takes seconds there too.
std::size_t scaled(const Setting& setting, std::size_t on_a_gpu, std::size_t over_a_cpus) {
    const bool on_cpu = main_device().type == clsched::DeviceType::cpu;
    return on_a_gpu / setting.pick<std::size_t>(on_cpu ? over_a_cpus : 1, 8 * over_a_cpus);
}

cl::Buffer copy_of(const Peer& peer, Numbers& numbers) {
    return {peer.context, CL_MEM_COPY_HOST_PTR, 4 * numbers.size(), numbers.data()};
}

void read(const Peer& peer, const cl::Buffer& buffer, auto& to) {
    peer.queue.enqueueReadBuffer(buffer, CL_TRUE, 0, sizeof(to[0]) * to.size(), to.data());
}

struct Ours : clsched::Scheduler {
    Ours(const clsched::Filter& filter, const char* source, const char* name)
        : Scheduler({.devices = filter}), kernel(clsched::Program{source}.kernel(name)) {}

    clsched::Kernel kernel;
};

/// It is even, so that a run ends in the array where it began.
std::size_t steps_in_a_run(const Setting& setting, std::size_t side) {
    return 2 * scaled(setting, 200, side > 1024 ? 20 : 2);
}

Measurement graph_of_steps([[maybe_unused]] const Setting& setting,
                           [[maybe_unused]] std::size_t side) {
#ifdef HAVE_CUDA
    side /= setting.pick(1U, 16U);
    return cuda_graph_steps(setting, side, steps_in_a_run(setting, side));
#else
    throw Unavailable("not built: nvcc was not found");
#endif
}

Measurement steps(const Setting& setting, const Way& way, std::size_t side, bool reads_back) {
    side /= setting.pick(1U, 16U);
    const std::size_t count = steps_in_a_run(setting, side);
    Numbers cells = counting(side * side);
    std::uint32_t done = 0;
    std::array<std::uint32_t, 1> corner{};
    const auto measure = [&](const auto& step, const auto& read_corner, const auto& finish,
                             const auto& read_all) {
        const auto run = [&] {
            for (std::size_t i = 0; i < count; ++i) {
                step();
                ++done;
                if (reads_back) {
                    read_corner();
                    require(corner[0] == done, "the value read back");
                }
            }
            finish();
        };
        return repeat(setting.pick(2, 0), setting.pick(9, 1), 1e6 / static_cast<double>(count), run,
                      [&] {
                          read_all();
                          require_each(cells, [&](std::size_t i) { return i + done; });
                      });
    };
    if (!way) {
        const Peer peer(kernels::everyday);
        cl::Kernel kernel = peer.kernel("step5");
        cl::Buffer now = copy_of(peer, cells);
        cl::Buffer next = copy_of(peer, cells);
        return measure(
            [&] {
                kernel.setArg(0, now);
                kernel.setArg(1, next);
                peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, {side, side});
                std::swap(now, next);
            },
            [&] { read(peer, now, corner); }, [&] { peer.queue.finish(); },
            [&] { read(peer, now, cells); });
    }
    Ours ours(*way, kernels::everyday, "step5");
    auto now = ours.buffer(cells);
    auto next = ours.buffer(cells);
    build_everywhere(ours, ours.kernel(in(now), out(next)));
    return measure(
        [&] {
            ours.parallel_for({side, side}, ours.kernel(in(now).halo(2), out(next)));
            std::swap(now, next);
        },
        [&] { now.view(0, 1).read(corner); }, [&] { ours.wait_all(); }, [&] { now.read(cells); });
}

Measurement one_job(const Setting& setting, const Way& way, std::size_t bytes) {
    const Numbers x =
        counting(std::min<std::size_t>(bytes / 4, setting.pick<std::size_t>(SIZE_MAX, 65536)));
    Numbers y(x.size());
    // A check between small jobs would let the threads on both sides fall asleep.
    const std::size_t jobs =
        setting.pick(std::clamp<std::size_t>((32U << 20U) / bytes, 1, 100), std::size_t{1});
    const auto measure = [&](const auto& job) {
        const auto run = [&] {
            for (std::size_t i = 0; i < jobs; ++i) {
                job();
            }
        };
        return repeat(setting.pick(4, 0), setting.pick(11, 1), 1e6 / static_cast<double>(jobs), run,
                      [&] {
                          require_each(y, [](std::size_t i) { return (3 * i) + 1; });
                          std::ranges::fill(y, 0);
                      });
    };
    if (!way) {
        const Peer peer(kernels::basics);
        const cl::Buffer from = copy_of(peer, y);
        const cl::Buffer to = copy_of(peer, y);
        const cl::Kernel kernel = peer.kernel("affine", 1U, from, to);
        return measure([&] {
            peer.queue.enqueueWriteBuffer(from, CL_FALSE, 0, 4 * x.size(), x.data());
            peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, x.size());
            read(peer, to, y);
        });
    }
    Ours ours(*way, kernels::basics, "affine");
    build_everywhere(ours, ours.kernel(1, in(x), out(y)));
    return measure([&] { ours.parallel_for(x.size(), ours.kernel(1, in(x), out(y))).wait(); });
}

Measurement histogram(const Setting& setting, const Way& way) {
    Numbers x(scaled(setting, 1U << 26U, 16));
    std::ranges::generate(x, std::minstd_rand());
    Numbers bins(65536);
    Numbers expected(bins.size());
    for (const std::uint32_t value : x) {
        ++expected[value % expected.size()];
    }
    const auto measure = [&](const auto& run) {
        return repeat(setting.pick(6, 0), setting.pick(15, 1), 1e3, run, [&] {
            require(bins == expected, "the bins");
            std::ranges::fill(bins, 0);
        });
    };
    if (!way) {
        const Peer peer(kernels::basics);
        const cl::Buffer data = copy_of(peer, x);
        const cl::Buffer counts = copy_of(peer, bins);
        const cl::Kernel kernel = peer.kernel("histogram", data, counts, 65536U);
        return measure([&] {
            peer.queue.enqueueFillBuffer(counts, 0U, 0, 4 * bins.size());
            peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, x.size());
            read(peer, counts, bins);
        });
    }
    Ours ours(*way, kernels::basics, "histogram");
    const auto data = ours.buffer(x);
    const clsched::Task task =
        ours.kernel(in(data), clsched::reduction(bins, std::plus{}, 0), bins.size());
    build_everywhere(ours, task);
    return measure([&] { ours.parallel_for(x.size(), task).wait(); });
}

Measurement tree_sum(const Setting& setting, const Way& way) {
    constexpr std::size_t group = 256;
    Numbers x = counting(scaled(setting, 1U << 26U, 16));
    Numbers sums(x.size() / group);
    const auto measure = [&](const auto& run, const auto& take) {
        return repeat(setting.pick(6, 0), setting.pick(15, 1), 1e3, run, [&] {
            take();
            require_each(sums, [](std::size_t i) {
                return (i * group * group) + (group * (group - 1) / 2);
            });
            std::ranges::fill(sums, 0);
        });
    };
    if (!way) {
        const Peer peer(kernels::everyday);
        const cl::Buffer data = copy_of(peer, x);
        const cl::Buffer result = copy_of(peer, sums);
        const cl::Kernel kernel = peer.kernel("tree_sum", data, result, cl::Local(4 * group));
        return measure(
            [&] {
                peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, x.size(), group);
                peer.queue.finish();
            },
            [&] { read(peer, result, sums); });
    }
    Ours ours(*way, kernels::everyday, "tree_sum");
    const auto data = ours.buffer(x);
    auto result = ours.buffer(sums);
    const clsched::Task task = ours.kernel(in(data), out(result).per_group(1),
                                           clsched::local_memory<std::uint32_t>(group));
    build_everywhere(ours, task);
    return measure([&] { ours.parallel_for(clsched::Range{x.size()}.local(group), task).wait(); },
                   [&] { result.read(sums); });
}

struct Bodies {
    explicit Bodies(const Setting& setting)
        : all(scaled(setting, 131072, 16)), potentials(all.size()) {
        std::minstd_rand random;
        for (std::array<float, 4>& body : all) {
            std::ranges::generate(body, [&] { return std::generate_canonical<float, 24>(random); });
        }
    }

    void run(const Peer& peer, const cl::Program& program, const cl::Buffer& from,
             const cl::Buffer& to) {
        cl::Kernel kernel(program, "potential");
        kernel.setArg(0, from);
        kernel.setArg(1, static_cast<cl_uint>(all.size()));
        kernel.setArg(2, to);
        peer.queue.enqueueWriteBuffer(from, CL_FALSE, 0, 16 * all.size(), all.data());
        peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, all.size());
        read(peer, to, potentials);
    }

    clsched::Task task(const clsched::Kernel& kernel) {
        return kernel(clsched::whole(all), all.size(), out(potentials));
    }

    void check() {
        for (std::size_t i = 0; i < all.size(); i += all.size() / 32) {
            double sum = 0;
            for (const std::array<float, 4>& other : all) {
                const double apart =
                    std::hypot(other[0] - all[i][0], other[1] - all[i][1], other[2] - all[i][2]);
                sum += other[3] / std::sqrt((apart * apart) + 0.01);
            }
            require(std::abs(potentials[i] - sum) < 1e-3 * sum, "a potential");
        }
        std::ranges::fill(potentials, 0);
    }

    std::vector<std::array<float, 4>> all;
    std::vector<float> potentials;
};

Measurement n_body(const Setting& setting, const Way& way) {
    Bodies bodies(setting);
    const auto measure = [&](const auto& run) {
        return repeat(setting.pick(6, 0), setting.pick(9, 1), 1e3, run, [&] { bodies.check(); });
    };
    if (!way) {
        const Peer peer(kernels::everyday);
        const cl::Buffer from(peer.context, CL_MEM_READ_ONLY, 16 * bodies.all.size());
        const cl::Buffer to(peer.context, CL_MEM_WRITE_ONLY, 4 * bodies.all.size());
        return measure([&] { bodies.run(peer, peer.program, from, to); });
    }
    Ours ours(*way, kernels::everyday, "potential");
    build_everywhere(ours, bodies.task(ours.kernel));
    return measure([&] { ours.parallel_for(bodies.all.size(), bodies.task(ours.kernel)).wait(); });
}

/// Each run has a device that is open already. The first only fills the driver's cache.
Measurement first_job(const Setting& setting, const Way& way) {
    Bodies bodies(setting);
    Measurement measurement;
    for (int i = 0; i < setting.pick(4, 2); ++i) {
        if (!way) {
            const Peer peer(kernels::basics);
            measurement.values.push_back(
                1e3 * seconds_of([&] {
                    bodies.run(peer, cl::Program(peer.context, kernels::everyday, true),
                               {peer.context, CL_MEM_READ_ONLY, 16 * bodies.all.size()},
                               {peer.context, CL_MEM_WRITE_ONLY, 4 * bodies.all.size()});
                }));
        } else {
            Ours ours(*way, kernels::basics, "fill");
            Numbers unused(1);
            build_everywhere(ours, ours.kernel(0, out(unused)));
            measurement.values.push_back(
                1e3 * seconds_of([&] {
                    const clsched::Kernel kernel =
                        clsched::Program{kernels::everyday}.kernel("potential");
                    ours.parallel_for(bodies.all.size(), bodies.task(kernel)).wait();
                }));
        }
        bodies.check();
    }
    measurement.values.erase(measurement.values.begin());
    return measurement;
}

Measurement there_and_back(const Setting& setting, const Way& way) {
    Numbers x = counting(scaled(setting, 1U << 26U, 4));
    Numbers y;
    const auto measure = [&](const auto& run) {
        return repeat(setting.pick(2, 0), setting.pick(3, 1), 1e3, run, [&] {
            require(y.size() == x.size(), "the size");
            require_each(std::exchange(y, {}), [](std::size_t i) { return (3 * i) + 1; });
        });
    };
    if (!way) {
        const Peer peer(kernels::basics);
        return measure([&] {
            const cl::Buffer data = copy_of(peer, x);
            peer.queue.enqueueNDRangeKernel(peer.kernel("advance", 1U, data), cl::NullRange,
                                            x.size());
            y.resize(x.size());
            read(peer, data, y);
        });
    }
    Ours ours(*way, kernels::basics, "advance");
    build_everywhere(ours, ours.kernel(1, inout(x)));
    return measure([&] {
        auto data = ours.buffer(x);
        ours.parallel_for(x.size(), ours.kernel(1, inout(data)));
        y = data.read();
    });
}

} // namespace
} // namespace bench::everyday

bench::Benchmark bench::everyday_benchmark() {
    using namespace everyday;
    Benchmark benchmark{"everyday", "ordinary programs, beside plain OpenCL on one queue",
                        "real hardware"};
    const auto add = [&](const std::string& group, const char* unit, auto measure,
                         auto... details) {
        for (const int way : {0, 1, 2}) {
            constexpr std::array methods{"plain OpenCL", "clsched",
                                         "clsched, on the peer's device only"};
            benchmark.rows.push_back({group, methods.at(static_cast<std::size_t>(way)), unit,
                                      [=](const Setting& setting) {
                                          const clsched::Filter devices =
                                              way == 1 ? clsched::Filter() : main_device().index;
                                          return measure(setting, way == 0 ? Way() : devices,
                                                         details...);
                                      }});
        }
    };
    for (const bool reads_back : {false, true}) {
        for (const std::size_t side : {256U, 1024U, 4096U}) {
            add(fmt::format("a step at {}^2{}", side,
                            reads_back ? ", and a value read back" : ", in a loop"),
                "us", steps, side, reads_back);
            if (!reads_back) {
                benchmark.rows.push_back(
                    {benchmark.rows.back().group, "a CUDA graph", "us",
                     [=](const Setting& setting) { return graph_of_steps(setting, side); }});
            }
        }
    }
    for (const std::size_t kib : {4U, 64U, 256U, 1024U, 16384U, 131072U}) {
        add(fmt::format("one job of {} KiB from a vector", kib), "us", one_job, kib * 1024);
    }
    add("a histogram of a Buffer", "ms", histogram);
    add("a tree sum of a Buffer", "ms", tree_sum);
    add("n-body from the host", "ms", n_body);
    add("a kernel's first job", "ms", first_job);
    add("buffer(x), one job and read()", "ms", there_and_back);
    return benchmark;
}
