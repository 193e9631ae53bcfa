// The examples' and the other benchmarks' kernels with bare arrays, beside the same with the
// declarations that one would write.

#include "inference/analyser.hpp"
#include "inference/analyses.hpp"
#include "kernels/basics.hpp"
#include "kernels/everyday.hpp"
#include "kernels/filters.hpp"
#include "kernels/heat.hpp"
#include "kernels/mandelbrot.hpp"
#include "kernels/regions.hpp"
#include "kernels/sparse.hpp"
#include "kernels/stream.hpp"
#include "peers/opencl.hpp"
#include "timing.hpp"
#include "work/source_file.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <random>

namespace bench::bare {
namespace {

using clsched::in, clsched::inout, clsched::out, clsched::whole;
using Words = std::vector<std::uint32_t>;
using Reals = std::vector<float>;

/// Small whole numbers, whose sums are exact on every device and in any order.
template <class Vector>
Vector small_numbers(std::size_t count) {
    Vector numbers(count);
    std::ranges::generate(numbers, [random = std::minstd_rand()]() mutable {
        return static_cast<typename Vector::value_type>(random() % 64);
    });
    return numbers;
}

struct Pair : clsched::Scheduler {
    explicit Pair(const Setting& given) : setting(given) {}

    /// A CPU gets less work, so that a row takes seconds there too.
    [[nodiscard]] std::size_t scaled(std::size_t on_a_gpu, std::size_t over_a_cpus) const {
        const bool on_cpu = main_device().type == clsched::DeviceType::cpu;
        return on_a_gpu / setting.pick<std::size_t>(on_cpu ? over_a_cpus : 1, 4 * over_a_cpus);
    }

    [[nodiscard]] double bytes_moved() const {
        double sum = 0;
        for (const clsched::DeviceTotals& device : totals().devices) {
            sum += static_cast<double>(device.bytes_up + device.bytes_down);
        }
        return sum;
    }

    /// Calls `run(is_bare)` for both in turn, so that they meet the same noise. `take` returns the
    /// result, and restores the data.
    Measurement compare(const auto& run, const auto& take) {
        Measurement measurement;
        std::array<std::vector<double>, 2> times;
        std::array<std::vector<double>, 2> bytes;
        const double until = now() + setting.pick(1.5, 0.0);
        for (int round = setting.pick(-4, 0); round < setting.pick(16, 1) || now() < until;
             ++round) {
            std::array<decltype(take()), 2> results;
            for (const bool is_bare : {round % 2 == 0, round % 2 != 0}) {
                const std::size_t side = is_bare ? 1 : 0;
                const double before = bytes_moved();
                const double seconds = seconds_of([&] {
                    run(is_bare);
                    wait_all();
                });
                if (round >= 0) {
                    times.at(side).push_back(seconds);
                    bytes.at(side).push_back(bytes_moved() - before);
                }
                results.at(side) = take();
            }
            require(results[0] == results[1], "the result with bare arrays");
        }
        std::ranges::transform(times[1], times[0], std::back_inserter(measurement.values),
                               std::divides{});
        measurement.note =
            fmt::format("of {:.3g} ms; {:.3f} times the bytes", 1e3 * median(times[0]),
                        (median(bytes[1]) + 1) / (median(bytes[0]) + 1));
        return measurement;
    }

    /// For one job, whose result is in `y`.
    template <class Vector>
    Measurement compare(const clsched::Range& range, const clsched::Task& declared,
                        const clsched::Task& bare, Vector& y) {
        build_everywhere(*this, declared);
        const Vector first = y;
        return compare([&](bool is_bare) { parallel_for(range, is_bare ? bare : declared); },
                       [&] {
                           Vector result = y;
                           std::ranges::copy(first, y.begin());
                           return result;
                       });
    }

    /// For steps from one Buffer to the other and back.
    template <class T>
    Measurement compare_steps(const std::vector<T>& first, std::size_t steps, const auto& step) {
        const std::array buffers{buffer(first), buffer(first)};
        const auto run = [&](bool is_bare) {
            for (std::size_t i = 0; i < steps; ++i) {
                step(is_bare, i, buffers.at(i % 2), buffers.at(1 - (i % 2)));
            }
        };
        return compare(run, [&] {
            std::vector<T> result = buffers.at(steps % 2).read();
            buffers[0].write(first);
            return result;
        });
    }

    const Setting& setting;
};

clsched::Kernel kernel(const char* source, const char* name) {
    return clsched::Program{source}.kernel(name);
}

Measurement stream(Pair& pair) {
    auto x = small_numbers<Reals>(pair.scaled(1U << 25U, 16));
    Reals y(x.size());
    const clsched::Kernel own = kernel(kernels::stream, "stream");
    return pair.compare(x.size(), own(8, in(x), out(y)), own(8, x, y), y);
}

Measurement small_tasks(Pair& pair) {
    constexpr std::size_t length = 1024;
    auto x = small_numbers<Words>(length * pair.scaled(4096, 8));
    Words y(x.size());
    const clsched::Kernel own = kernel(kernels::basics, "affine");
    const auto run = [&](bool is_bare) {
        for (std::size_t at = 0; at < x.size(); at += length) {
            const std::span from = std::span(x).subspan(at, length);
            const std::span to = std::span(y).subspan(at, length);
            pair.submit(length, is_bare ? own(at, from, to) : own(at, in(from), out(to)));
        }
    };
    return pair.compare(run, [&] { return std::exchange(y, Words(x.size())); });
}

Measurement stencil_steps(Pair& pair) {
    constexpr std::size_t side = 256;
    const clsched::Kernel own = kernel(kernels::everyday, "step5");
    const auto step = [&](bool is_bare, std::size_t /*number*/, auto& from, auto& to) {
        pair.parallel_for({side, side}, is_bare ? own(from, to) : own(in(from).halo(2), out(to)));
    };
    return pair.compare_steps(small_numbers<Words>(side * side), pair.scaled(1000, 25), step);
}

/// The scalar is in an address, so that each step's plan depends on it.
Measurement changing_scalar(Pair& pair) {
    constexpr std::size_t count = 1U << 14U;
    const clsched::Kernel own = kernel(kernels::basics, "look_up");
    const auto step = [&](bool is_bare, std::size_t number, auto& from, auto& to) {
        const std::size_t size = 2 + number;
        pair.parallel_for(count, is_bare ? own(from, size, to) : own(whole(from), size, out(to)));
    };
    return pair.compare_steps(small_numbers<Words>(count), pair.scaled(1000, 5), step);
}

Measurement heat(Pair& pair) {
    const std::size_t side = pair.scaled(256, 4);
    const clsched::Kernel own = kernel(kernels::heat, "heat");
    const auto step = [&](bool is_bare, std::size_t /*number*/, auto& from, auto& to) {
        pair.parallel_for({side, side, side},
                          is_bare ? own(1, from, to) : own(1, in(from).halo(1), out(to)));
    };
    return pair.compare_steps(small_numbers<Reals>(side * side * side), 4, step);
}

Measurement mandelbrot(Pair& pair) {
    const std::size_t side = pair.scaled(2048, 8);
    Reals y(side * side);
    const double step = 2.5 / static_cast<double>(side);
    const clsched::Kernel own = kernel(kernels::mandelbrot, "mandelbrot");
    return pair.compare({side, side}, own(-2, 1.25, step, 200, 1, out(y)),
                        own(-2, 1.25, step, 200, 1, y), y);
}

Measurement histogram(Pair& pair) {
    auto x = small_numbers<Words>(pair.scaled(1U << 24U, 16));
    Words y(64);
    const clsched::Kernel own = kernel(kernels::basics, "histogram");
    return pair.compare(x.size(), own(in(x), clsched::reduction(y, std::plus{}, 0), y.size()),
                        own(x, y, y.size()), y);
}

Measurement tree_sum(Pair& pair) {
    constexpr std::size_t group = 256;
    auto x = small_numbers<Words>(pair.scaled(1U << 24U, 16));
    Words y(x.size() / group);
    const auto part = clsched::local_memory<std::uint32_t>(group);
    const clsched::Kernel own = kernel(kernels::everyday, "tree_sum");
    return pair.compare(clsched::Range{x.size()}.local(group),
                        own(in(x), out(y).per_group(1), part), own(x, y, part), y);
}

Measurement transposition(Pair& pair) {
    const std::size_t side = pair.scaled(4096, 4);
    auto x = small_numbers<Words>(side * side);
    Words y(x.size());
    const clsched::Kernel own = kernel(kernels::regions, "transpose");
    return pair.compare({side, side}, own(in(x), out(y).planes(side)), own(x, y), y);
}

Measurement particles(Pair& pair) {
    const std::size_t count = pair.scaled(1U << 22U, 16);
    auto x = small_numbers<Words>(3 * count);
    Words y(x.size());
    const clsched::Kernel own = kernel(kernels::regions, "move_particles");
    return pair.compare(count, own(inout(y).planes(3), in(x).planes(3)), own(y, x), y);
}

Measurement sparse_product(Pair& pair) {
    const std::size_t rows = pair.scaled(1U << 20U, 16);
    auto offsets = small_numbers<Words>(rows + 1);
    std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0U,
                        [](std::uint32_t sum, std::uint32_t next) { return sum + (next % 16); });
    const auto starts = pair.buffer(offsets);
    const auto columns = pair.buffer(small_numbers<Words>(offsets.back()));
    const auto values = pair.buffer(small_numbers<Words>(offsets.back()));
    auto x = small_numbers<Words>(rows);
    Words y(rows);
    const clsched::Kernel own = kernel(kernels::regions, "csr_times_vector");
    return pair.compare(rows,
                        own(in(starts).stride(1).halo(0, 1), in(columns).rows(offsets),
                            in(values).rows(offsets), whole(x), out(y)),
                        own(starts, columns, values, x, y), y);
}

Measurement scatter(Pair& pair) {
    Words places(pair.scaled(1U << 22U, 16));
    std::iota(places.begin(), places.end(), 0U);
    std::ranges::shuffle(places, std::minstd_rand());
    Words y(places.size());
    const clsched::Kernel own = kernel(kernels::regions, "scatter");
    return pair.compare(y.size(), own(in(places), clsched::shared(y)), own(places, y), y);
}

Measurement image_filter(Pair& pair) {
    const std::size_t side = pair.scaled(2048, 8);
    const clsched::Range size{side, side};
    // Devices may round a quotient differently.
    Reals x(4 * side * side, 0);
    Reals y(x.size(), 1);
    const auto from = clsched::image(x, size, 4);
    const auto to = clsched::image(y, size, 4);
    const clsched::Kernel own = kernel(kernels::filters, "blur");
    return pair.compare(size, own(in(from).halo(2), out(to)), own(from, to), y);
}

/// From a file's text to a kernel's summary.
Measurement analysis(const Setting& setting, bool is_cached) {
    const std::filesystem::path folder =
        std::filesystem::temp_directory_path() / fmt::format("clsched-{}", std::random_device()());
    setenv("CLSCHED_CACHE", is_cached ? folder.c_str() : "", 1); // NOLINT(concurrency-mt-unsafe)
    const clsched::work::Source source = clsched::work::make_source(kernels::sparse, "");
    std::size_t found = 0;
    const auto run = [&] {
        using namespace clsched::inference;
        try {
            found = parse_summaries(summaries_of(source, {}, [] {}), "multiply").size();
        } catch (const NoAnalysis& why) {
            throw Unavailable(why.what());
        }
    };
    const Measurement measurement = repeat(1, setting.pick(9, 1), 1e3, run, [&] {
        require(std::exchange(found, 0) == 1, "the summary");
    });
    std::filesystem::remove_all(folder);
    return measurement;
}

} // namespace
} // namespace bench::bare

bench::Benchmark bench::bare_benchmark() {
    using namespace bare;
    Benchmark benchmark{"bare", "bare arrays beside declarations", "real hardware"};
    for (const auto& [name, measure] :
         std::initializer_list<std::pair<const char*, Measurement (*)(Pair&)>>{
             {"a stream", stream},
             {"tasks of 4 KiB", small_tasks},
             {"brief steps on Buffers", stencil_steps},
             {"steps with a changing scalar", changing_scalar},
             {"a 3D stencil", heat},
             {"Mandelbrot", mandelbrot},
             {"a histogram", histogram},
             {"a tree sum", tree_sum},
             {"a transposition", transposition},
             {"particles in planes", particles},
             {"CSR in Buffers", sparse_product},
             {"a scatter", scatter},
             {"an image filter", image_filter}}) {
        benchmark.rows.push_back(
            {name, "time over that with declarations", "", [own = measure](const Setting& setting) {
                 Pair pair(setting);
                 return own(pair);
             }});
    }
    for (const bool is_cached : {false, true}) {
        benchmark.rows.push_back(
            {"analysing a file", is_cached ? "from the cache" : "at first", "ms",
             [=](const Setting& setting) { return analysis(setting, is_cached); }});
    }
    return benchmark;
}
