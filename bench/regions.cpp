// Data that is not one run of elements for each index.

#include "kernels/regions.hpp"
#include "kernels/filters.hpp"
#include "kernels/stream_forms.hpp"
#include "peers/opencl.hpp"
#include "stream_work.hpp"
#include "timing.hpp"
#include "virtual_gpu.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace bench::regions {
namespace {

using clsched::image, clsched::in, clsched::inout, clsched::out, clsched::whole;
using Words = std::vector<std::uint32_t>;

Words words_from_zero(std::size_t count) {
    Words words(count);
    std::iota(words.begin(), words.end(), 0U);
    return words;
}

enum class Form : std::uint8_t { planes, columns, images };

Measurement stream_as(const Setting& setting, Form form) {
    StreamWork work = balanced_stream(setting, false);
    // A square of pixels of four floats, or of floats.
    const auto side =
        static_cast<std::size_t>(std::sqrt(work.count / (form == Form::images ? 4 : 1)));
    work.count -= form == Form::planes ? work.count % 3072 : 0;
    std::vector<float> x(work.count);
    std::vector<float> y(work.count);
    clsched::Scheduler scheduler;
    const clsched::Program program{kernels::stream_forms};
    clsched::Range range{side, side};
    const clsched::Task task = [&] {
        if (form == Form::images) {
            return program.kernel("stream_pixels")(work.rounds, in(image(x, range, 4)),
                                                   out(image(y, range, 4)));
        }
        const std::size_t planes = form == Form::planes ? 3 : side;
        range = clsched::Range{work.count / planes, planes}.split(0);
        return program.kernel("stream_planes")(work.rounds, in(x).planes(planes),
                                               out(y).planes(planes));
    }();
    // So that no build is under way during the runs.
    for (const clsched::DeviceInfo& device : scheduler.devices()) {
        scheduler
            .submit(clsched::Range{0, 0}.split(form == Form::images ? 1 : 0), task,
                    {.devices = device.index})
            .wait();
    }
    return measure_stream(work, x.data(), y.data(),
                          [&] { scheduler.parallel_for(range, task).wait(); });
}

/// A job for four virtual GPUs of speeds 1, 1, 2 and 4.
struct Case {
    clsched::Range range{0};
    /// With as many dimensions, and so the same build.
    clsched::Range empty{0};
    double items = 0;
    /// What one plain launch must upload, and download.
    double bytes_up = 0;
    double bytes_down = 0;
    std::function<clsched::Task()> task;
    std::function<void()> check;
    std::function<double(double, double)> cost{}; // NOLINT(readability-redundant-member-init)
};

Measurement efficiency_of(const Setting& setting, const Case& job) {
    vgpu::install();
    Measurement measurement;
    // The first, short run lets PoCL compile.
    for (int run = -1; run < setting.pick(3, 0); ++run) {
        const double ideal = run < 0 ? 0.05 : 2;
        std::vector<vgpu::Gpu> gpus;
        for (const double speed : {1, 1, 2, 4}) {
            // A link could take all the data in a twentieth of the job's time.
            gpus.push_back(
                {.items_per_second = speed / 8 * job.items / ideal,
                 .link_bytes_per_second = 20 * std::max(job.bytes_up, job.bytes_down) / ideal,
                 .latency = 10e-6,
                 .cost = job.cost,
                 .ordinary_memory_blocks = false});
        }
        vgpu::configure(gpus);
        clsched::Scheduler scheduler;
        const clsched::Task task = job.task();
        for (const clsched::DeviceInfo& device : scheduler.devices()) {
            scheduler.parallel_for(job.empty, task, {.devices = device.index}).wait();
        }
        const auto efficiency = [&] {
            const double seconds =
                seconds_of([&] { scheduler.parallel_for(job.range, task).wait(); });
            require(vgpu::loaded() && vgpu::take_violations().empty(),
                    "the use of the virtual GPUs");
            job.check();
            return ideal / seconds;
        };
        const double first = efficiency();
        double moved = 0;
        for (std::size_t i = 0; i < gpus.size(); ++i) {
            moved +=
                static_cast<double>(vgpu::statistics(i).bytes_up + vgpu::statistics(i).bytes_down);
        }
        if (run >= 0 || setting.quick) {
            measurement.values.push_back(first);
            measurement.note = fmt::format("moves {:.3f} times the least; a second job has {:.2f}",
                                           moved / (job.bytes_up + job.bytes_down), efficiency());
        }
    }
    return measurement;
}

double bytes_of(const auto&... arrays) {
    return static_cast<double>((std::span(arrays).size_bytes() + ...));
}

clsched::Kernel kernel(const char* name) {
    return clsched::Program{kernels::regions}.kernel(name);
}

Measurement transposition(const Setting& setting) {
    const std::size_t side = setting.pick(2048U, 256U);
    const Words x = words_from_zero(side * side);
    Words y(x.size());
    const auto check = [&] {
        for (std::size_t i = 0; i < y.size(); ++i) {
            require(std::exchange(y[i], 0) == (i % side * side) + (i / side), "the transposition");
        }
    };
    return efficiency_of(setting, {{side, side},
                                   {0, 0},
                                   static_cast<double>(x.size()),
                                   bytes_of(x),
                                   bytes_of(y),
                                   [&] { return kernel("transpose")(in(x), out(y).planes(side)); },
                                   check});
}

Measurement particles(const Setting& setting) {
    // A virtual GPU fills each new buffer with noise, and more data would measure that.
    const std::size_t count = setting.pick(1U << 18U, 1U << 14U);
    const Words velocities = words_from_zero(3 * count);
    Words positions(velocities.size(), 1);
    const auto check = [&] {
        for (std::size_t i = 0; i < positions.size(); ++i) {
            require(std::exchange(positions[i], 1) == i + 1, "a position");
        }
    };
    const auto task = [&] {
        return kernel("move_particles")(inout(positions).planes(3), in(velocities).planes(3));
    };
    return efficiency_of(setting,
                         {count, 0, static_cast<double>(count), bytes_of(positions, velocities),
                          bytes_of(positions), task, check});
}

/// The rows' lengths follow a power law, with the longest first.
Measurement skewed_rows(const Setting& setting) {
    const std::size_t count = setting.pick(1U << 18U, 1U << 12U);
    Words offsets{0};
    for (std::size_t row = 0; row < count; ++row) {
        offsets.push_back(offsets.back() + 1 + static_cast<std::uint32_t>(count / (row + 200)));
    }
    Words columns(offsets.back());
    std::ranges::generate(columns,
                          [&, random = std::minstd_rand()]() mutable { return random() % count; });
    const Words values(columns.size(), 3);
    const Words x = words_from_zero(count);
    Words y(count);
    const auto check = [&] {
        for (std::size_t row = 0; row < count; ++row) {
            const auto own =
                std::span(columns).subspan(offsets[row], offsets[row + 1] - offsets[row]);
            require(std::exchange(y[row], 0) == 3 * std::reduce(own.begin(), own.end()),
                    "a row's sum");
        }
    };
    const auto task = [&] {
        return kernel("csr_times_vector")(in(offsets).stride(1).halo(0, 1),
                                          in(columns).rows(offsets), in(values).rows(offsets),
                                          whole(x), out(y));
    };
    const auto cost = [&](double first, double rows) -> double {
        return offsets[static_cast<std::size_t>(first + rows)] -
               offsets[static_cast<std::size_t>(first)];
    };
    // Each device needs all of the vector.
    return efficiency_of(setting, {count, 0, static_cast<double>(values.size()),
                                   bytes_of(offsets, columns, values, x, x, x, x), bytes_of(y),
                                   task, check, cost});
}

Measurement scatter(const Setting& setting) {
    const std::size_t count = setting.pick(1U << 18U, 1U << 12U);
    Words y(4 * count);
    Words places = words_from_zero(y.size());
    std::ranges::shuffle(places, std::minstd_rand());
    places.resize(count);
    const auto check = [&] {
        for (std::size_t i = 0; i < count; ++i) {
            require(std::exchange(y[places[i]], 0) == i, "a scattered value");
        }
        require(std::ranges::max(y) == 0, "the places between");
    };
    return efficiency_of(
        setting, {count, 0, static_cast<double>(count), bytes_of(places, y), bytes_of(places),
                  [&] { return kernel("scatter")(in(places), clsched::shared(y)); }, check});
}

Measurement image_filter(const Setting& setting) {
    constexpr std::size_t width = 64;
    const std::size_t height = setting.pick(8192U, 128U);
    // Each row's value is its number, which the mean keeps but for the edges.
    std::vector<float> x(4 * width * height);
    for (std::size_t row = 0; row < height; ++row) {
        std::fill_n(&x[4 * width * row], 4 * width, static_cast<float>(row));
    }
    std::vector<float> y(x.size());
    const auto check = [&] {
        for (std::size_t i = 8 * width; i < x.size() - (8 * width); ++i) {
            require(std::abs(std::exchange(y[i], 0.0F) - x[i]) < 0.01, "a pixel");
        }
    };
    const clsched::Range size{width, height};
    const auto task = [&] {
        return clsched::Program{kernels::filters}.kernel("blur")(in(image(x, size, 4)).halo(2),
                                                                 out(image(y, size, 4)));
    };
    return efficiency_of(
        setting,
        {size, {0, 0}, static_cast<double>(width * height), bytes_of(x), bytes_of(y), task, check});
}

} // namespace
} // namespace bench::regions

bench::Benchmark bench::regions_benchmark() {
    using namespace regions;
    Benchmark benchmark{"regions",
                        "planes, columns, ragged rows, scatters and images",
                        "real hardware",
                        {},
                        balanced_rounds};
    const std::string stream = "the stream, from a std::vector";
    benchmark.rows.push_back({stream, "contiguous", "ms", [](const Setting& setting) {
                                  return clsched_stream(balanced_stream(setting, false));
                              }});
    for (const auto& [name, form] :
         {std::pair("in three planes", Form::planes), std::pair("in columns", Form::columns),
          std::pair("as images", Form::images)}) {
        benchmark.rows.push_back({stream, name, "ms", [own = form](const Setting& setting) {
                                      return stream_as(setting, own);
                                  }});
    }
    const auto add = [&](const char* name, Measurement (*measure)(const Setting&)) {
        benchmark.rows.push_back({std::string(name) + " on virtual GPUs", "clsched's efficiency",
                                  "", measure, "", true});
    };
    add("a transposition", transposition);
    add("particles in planes", particles);
    add("CSR with skewed rows", skewed_rows);
    add("a scatter", scatter);
    add("an image filter", image_filter);
    return benchmark;
}
