// Splits darktable's image kernels over two devices, and compares each with one plain launch.
// Usage: split_darktable FOLDER_OF_KERNELS

#include "support/plain_launch.hpp"

#include <clsched/clsched.hpp>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <random>

namespace {

using Pixels = std::vector<float>;

// darktable rounds its ranges up, and its kernels check their bounds.
constexpr int width = 1500;
constexpr int height = 1003;
constexpr std::array<std::size_t, 2> rounded{1504, 1008};
constexpr std::size_t floats = std::size_t{4} * width * height;

class Trial {
public:
    explicit Trial(std::filesystem::path folder) : folder_(std::move(folder)) {
        std::ranges::generate(picture_, [random = std::minstd_rand()]() mutable {
            return std::uniform_real_distribution<float>()(random);
        });
    }

    /// The kernel takes the picture, its outputs, the width, the height and then `values`. It reads
    /// `halo` rows on each side.
    template <std::size_t outputs = 1>
    void run(const char* file, const char* name, int halo, const auto&... values) {
        using clsched::image, clsched::in, clsched::out;
        std::array<Pixels, outputs> results;
        results.fill(Pixels(floats));
        const clsched::Kernel kernel = clsched::Program::from_file(folder_ / file).kernel(name);
        const clsched::Task task = std::apply(
            [&](auto&... result) {
                return kernel(in(image(picture_, {width, height}, 4)).halo(halo),
                              out(image(result, {width, height}, 4))..., width, height,
                              declared(values)...);
            },
            results);
        const clsched::Range range = clsched::Range{rounded[0], rounded[1]}.local(16, 8);
        // PoCL compiles at a first launch, and another device could do all the work meanwhile.
        for (const clsched::DeviceInfo& device : scheduler_.devices()) {
            scheduler_.parallel_for(range, task, {.devices = device.index}).wait();
        }
        for (Pixels& result : results) {
            std::ranges::fill(result, -1.0F);
        }
        const clsched::Job job = scheduler_.parallel_for(range, task);
        job.wait();
        const auto devices = std::ranges::count_if(job.report().devices,
                                                   [](const auto& own) { return own.chunks > 0; });
        const bool is_equal = std::ranges::equal(
            results, plainly(file, name, outputs, values...), [](const Pixels& a, const Pixels& b) {
                return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
            });
        std::cout << name << " on " << devices << " devices " << (is_equal ? "is equal" : "DIFFERS")
                  << '\n';
        passes &= is_equal && devices > 1;
    }

    bool passes = true;

private:
    template <class T>
    static auto declared(const T& value) {
        if constexpr (std::is_same_v<T, Pixels>) {
            return clsched::whole(value);
        } else {
            return value;
        }
    }

    std::vector<Pixels> plainly(const char* file, const char* name, std::size_t outputs,
                                const auto&... values) {
        const test::Plain plain(("#include \"" + (folder_ / file).string() + "\"").c_str());
        cl::Kernel kernel(plain.program, name);
        cl_uint position = 0;
        std::vector<cl::Image2D> images;
        for (std::size_t i = 0; i <= outputs; ++i) {
            images.emplace_back(plain.context, CL_MEM_COPY_HOST_PTR,
                                cl::ImageFormat(CL_RGBA, CL_FLOAT), width, height, 0,
                                picture_.data());
            kernel.setArg(position++, images.back());
        }
        std::vector<cl::Buffer> tables;
        const auto set = [&]<class T>(T value) {
            if constexpr (std::is_same_v<T, Pixels>) {
                kernel.setArg(position++, tables.emplace_back(plain.upload(value)));
            } else {
                kernel.setArg(position++, value);
            }
        };
        set(width);
        set(height);
        (set(values), ...);
        test::launch_and_wait(plain.queue, kernel, {}, {rounded[0], rounded[1]}, {16, 8});
        std::vector<Pixels> results(outputs, Pixels(floats));
        for (std::size_t i = 0; i < outputs; ++i) {
            plain.queue.enqueueReadImage(images[i + 1], CL_TRUE, {0, 0, 0}, {width, height, 1}, 0,
                                         0, results[i].data());
        }
        return results;
    }

    std::filesystem::path folder_;
    Pixels picture_ = Pixels(floats);
    clsched::Scheduler scheduler_;
};

} // namespace

int main(int argc, char** argv) try {
    if (argc != 2) {
        std::cerr << "Usage: split_darktable FOLDER_OF_KERNELS\n";
        return 2;
    }
    using Four = std::array<float, 4>;
    Trial trial(std::filesystem::absolute(argv[1]));
    trial.run("basic.cl", "exposure", 0, 0.1F, 1.7F);
    trial.run("basic.cl", "colorcorrection", 0, 1.2F, 0.3F, 2.0F, -0.4F, 1.0F);
    trial.run("extended.cl", "velvia", 0, 0.6F, 0.2F);
    trial.run("extended.cl", "vibrance", 0, 0.25F);
    trial.run("extended.cl", "colorcontrast", 0, Four{1, 1.5, 0.5, 1}, Four{0, 3, -2, 0}, 1);
    trial.run("highpass.cl", "highpass_invert", 0);
    trial.run<2>("atrous.cl", "eaw_decompose", 8, 2, 0.01F, Pixels(25, 0.04F));
    return trial.passes ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "split_darktable: " << error.what() << '\n';
    return 1;
}
