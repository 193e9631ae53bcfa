// C = A B in tiles, with CLBlast. The order of the calls and their data make the task graph.

#include "shares.hpp"

#include <clsched/clsched.hpp>
#include <clsched/library_step.hpp>

#include <clblast.h>

#include <algorithm>
#include <iostream>
#include <random>

namespace {

constexpr std::size_t tile = 128;
constexpr std::size_t tiles = 4;
constexpr std::size_t n = tile * tiles;

/// Matrices are stored tile by tile, so that a tile is a view.
std::size_t at(std::size_t row, std::size_t column) {
    return (((row / tile * tiles) + (column / tile)) * tile * tile) + (row % tile * tile) +
           (column % tile);
}

void multiply_add(const clsched::LibraryCall& call, const cl::Buffer& a, const cl::Buffer& b,
                  const cl::Buffer& c) {
    using clblast::Transpose;
    cl_command_queue queue = call.queue();
    cl::Event event;
    const clblast::StatusCode status =
        clblast::Gemm(clblast::Layout::kRowMajor, Transpose::kNo, Transpose::kNo, tile, tile, tile,
                      1.0F, a(), 0, tile, b(), 0, tile, 1.0F, c(), 0, tile, &queue, &event());
    if (status != clblast::StatusCode::kSuccess) {
        throw std::runtime_error("CLBlast gave error " + std::to_string(static_cast<int>(status)));
    }
    call.watch(event);
}

} // namespace

int main() {
    using clsched::in, clsched::inout;
    // Small whole numbers, whose sums are exact in any order.
    std::minstd_rand random(1);
    std::vector<float> a(n * n);
    std::vector<float> b(n * n);
    std::ranges::generate(a, [&] { return static_cast<float>(random() % 16); });
    std::ranges::generate(b, [&] { return static_cast<float>(random() % 16); });

    clsched::Scheduler scheduler;
    const clsched::LibraryStep gemm{multiply_add};
    const auto left = scheduler.buffer(a);
    const auto right = scheduler.buffer(b);
    const auto product = scheduler.buffer<float>(n * n);
    const auto part = [](const clsched::Buffer<float>& matrix, std::size_t row,
                         std::size_t column) {
        return matrix.view(at(row * tile, column * tile), tile * tile);
    };
    std::vector<clsched::Job> jobs;
    for (std::size_t k = 0; k < tiles; ++k) {
        for (std::size_t i = 0; i < tiles; ++i) {
            for (std::size_t j = 0; j < tiles; ++j) {
                jobs.push_back(scheduler.submit(
                    gemm(in(part(left, i, k)), in(part(right, k, j)), inout(part(product, i, j)))));
            }
        }
    }
    scheduler.wait_all();
    print_shares(jobs, "products of tiles");

    std::vector<float> expected(n * n);
    for (std::size_t i = 0; i < n; ++i) {
        for (std::size_t k = 0; k < n; ++k) {
            for (std::size_t j = 0; j < n; ++j) {
                expected[at(i, j)] += a[at(i, k)] * b[at(k, j)];
            }
        }
    }
    const bool exact = product.read() == expected;
    std::cout << (exact ? "the product is exact\n" : "the product is wrong\n");
    return exact ? 0 : 1;
}
