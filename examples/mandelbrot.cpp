// Draws the Mandelbrot set on every device. Usage: mandelbrot [FILE.png]

#include "kernels/mandelbrot.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>
#include <png.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t width = 1920;
constexpr std::size_t height = 1080;
constexpr float step = 2.4F / height;
constexpr int limit = 1000;

clsched::Job draw(clsched::Scheduler& scheduler, const clsched::Kernel& mandelbrot, int samples,
                  std::vector<float>& counts) {
    return scheduler.parallel_for({width, height},
                                  mandelbrot(-2.8, 1.2, step, limit, samples, counts));
}

double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A GPU draws this picture in a blink, so faster machines take more samples for each pixel.
int samples_for(std::chrono::duration<double> wanted, clsched::Scheduler& scheduler,
                const clsched::Kernel& mandelbrot, std::vector<float>& counts) {
    draw(scheduler, mandelbrot, 1, counts).wait();
    for (int samples = 1;; samples *= 2) {
        const Clock::time_point start = Clock::now();
        draw(scheduler, mandelbrot, samples, counts).wait();
        const double seconds = seconds_since(start);
        if (seconds > wanted.count() / 16) {
            return std::max(1, static_cast<int>(samples * std::sqrt(wanted.count() / seconds)));
        }
    }
}

void show_progress(const clsched::Job& job) {
    constexpr std::size_t length = 50;
    for (bool ended = false; !ended;) {
        ended = job.wait_for(100ms);
        const double progress = job.progress();
        fmt::print("\r[{:<{}}] {:3.0f}%",
                   std::string(static_cast<std::size_t>(progress * length), '#'), length,
                   100 * progress);
        std::fflush(stdout);
    }
    fmt::print("\n");
}

void save(const std::vector<float>& counts, const char* path) {
    std::vector<png_byte> pixels;
    for (const float count : counts) {
        const double level = std::log1p(count) / std::log1p(limit / 8);
        for (const double power : {2.6, 1.6, 0.9}) {
            pixels.push_back(static_cast<png_byte>(255 * std::pow(std::min(level, 1.0), power)));
        }
    }
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = width;
    image.height = height;
    image.format = PNG_FORMAT_RGB;
    if (png_image_write_to_file(&image, path, 0, pixels.data(), 0, nullptr) == 0) {
        throw std::runtime_error(
            fmt::format("cannot write '{}': {}", path, std::data(image.message)));
    }
}

} // namespace

int main(int argc, char** argv) try {
    const char* path = argc > 1 ? argv[1] : "mandelbrot.png";
    std::vector<float> counts(width * height);
    clsched::Scheduler scheduler;
    const clsched::Kernel mandelbrot = clsched::Program{kernels::mandelbrot}.kernel("mandelbrot");

    const int samples = samples_for(3s, scheduler, mandelbrot, counts);
    fmt::print("Drawing {} x {} pixels, with {} samples each\n", width, height, samples * samples);
    std::ranges::fill(counts, -1.0F);
    const Clock::time_point start = Clock::now();
    const clsched::Job job = draw(scheduler, mandelbrot, samples, counts);
    show_progress(job);
    job.wait();
    fmt::print("Done in {:.2f} s\n", seconds_since(start));
    for (const clsched::DeviceReport& device : job.report().devices) {
        fmt::print("{:6.2f}% in {:4} chunks  {}  {}\n",
                   100.0 * static_cast<double>(device.items) / (width * height), device.chunks,
                   device.name, device.note);
    }

    // The set's area is about 1.507, and only its pixels count no steps.
    const double area = static_cast<double>(std::ranges::count(counts, 0.0F)) * step * step;
    if (std::ranges::min(counts) < 0 || std::abs(area - 1.507) > 0.05) {
        throw std::runtime_error(fmt::format("the picture is wrong: the set's area is {}", area));
    }
    save(counts, path);
    fmt::print("Saved {}\n", path);
    return 0;
} catch (const std::exception& error) {
    std::fputs(fmt::format("mandelbrot: {}\n", error.what()).c_str(), stderr);
    return 1;
}
