// Batches go through all devices, and each result is written to a file while they keep working.

#include "shares.hpp"

#include <clsched/clsched.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <numeric>
#include <optional>
#include <random>

namespace {

constexpr unsigned batch_count = 48;
constexpr unsigned batch_size = 1U << 18U;
constexpr std::streamsize batch_bytes = batch_size * sizeof(unsigned);

struct Batch {
    unsigned number = 0;
    std::vector<unsigned> values;
};

bool file_is_right(const std::filesystem::path& path, unsigned number) {
    std::vector<unsigned> values(batch_size);
    std::ifstream file(path, std::ios::binary);
    bool right = file.read(reinterpret_cast<char*>(values.data()), batch_bytes).good();
    unsigned input = number * batch_size;
    for (const unsigned value : values) {
        right &= value == input * input;
        ++input;
    }
    return right;
}

} // namespace

int main() {
    const std::filesystem::path folder = std::filesystem::temp_directory_path() /
                                         ("batches-" + std::to_string(std::random_device{}()));
    std::filesystem::create_directory(folder);
    const auto path_of = [&](unsigned number) { return folder / std::to_string(number); };

    clsched::Scheduler scheduler;
    const clsched::Kernel square = clsched::Program{R"(
        kernel void square(global uint* x) { x[get_global_id(0)] *= x[get_global_id(0)]; }
    )"}
                                       .kernel("square");

    const auto source = [number = 0U]() mutable -> std::optional<Batch> {
        if (number == batch_count) {
            return std::nullopt;
        }
        Batch batch{number++, std::vector<unsigned>(batch_size)};
        std::iota(batch.values.begin(), batch.values.end(), batch.number * batch_size);
        return batch;
    };
    const auto launch = [&](Batch& batch) {
        return scheduler.submit(batch_size, square(batch.values));
    };
    const auto sink = [&](const Batch& batch) {
        std::ofstream file;
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file.open(path_of(batch.number), std::ios::binary);
        file.write(reinterpret_cast<const char*>(batch.values.data()), batch_bytes);
        file.close();
    };
    // Each batch has a file of its own, so a slow device's need not hold up the others'.
    const clsched::Job stream = scheduler.stream(source, launch, sink, {.ordered = false});
    stream.wait();
    print_shares(stream.report());

    unsigned right = 0;
    for (unsigned number = 0; number < batch_count; ++number) {
        right += file_is_right(path_of(number), number) ? 1U : 0U;
    }
    std::filesystem::remove_all(folder);
    std::cout << right << " of " << batch_count << " files are right\n";
    return right == batch_count ? 0 : 1;
}
