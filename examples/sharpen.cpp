// Sharpens a picture with an unsharp mask. Usage: sharpen FROM.png TO.png

#include "kernels/filters.hpp"
#include "shares.hpp"

#include <clsched/clsched.hpp>

#include <png.h>

#include <iostream>

namespace {

void require(int succeeded, const png_image& png, const std::string& path) {
    if (succeeded == 0) {
        throw std::runtime_error(path + ": " + &png.message[0]);
    }
}

} // namespace

int main(int argc, char** argv) try {
    using clsched::image;
    if (argc != 3) {
        std::cerr << "Usage: sharpen FROM.png TO.png\n";
        return 2;
    }
    png_image png{};
    png.version = PNG_IMAGE_VERSION;
    require(png_image_begin_read_from_file(&png, argv[1]), png, argv[1]);
    png.format = PNG_FORMAT_RGBA;
    const clsched::Range size{png.width, png.height};
    std::vector<std::uint8_t> pixels(std::size_t{4} * png.width * png.height);
    require(png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr), png, argv[1]);

    clsched::Scheduler scheduler;
    const clsched::Program program{kernels::filters};
    std::vector<std::uint8_t> sharp(pixels.size());
    const auto original = image(pixels, size, 4).normalized();
    // It stays on the devices, and keeps the precision that bytes would lose.
    const auto blurred = image(scheduler.buffer<float>(pixels.size()), size, 4);
    scheduler.parallel_for(size, program.kernel("blur")(original, blurred));
    const clsched::Job job =
        scheduler.parallel_for(size, program.kernel("sharpen")(1.5, original, blurred,
                                                               image(sharp, size, 4).normalized()));
    job.wait();

    require(png_image_write_to_file(&png, argv[2], 0, sharp.data(), 0, nullptr), png, argv[2]);
    std::cout << "wrote " << argv[2] << "; the second step ran on\n";
    print_shares(job.report());
    return 0;
} catch (const std::exception& error) {
    std::cerr << "sharpen: " << error.what() << '\n';
    return 1;
}
