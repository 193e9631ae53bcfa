// Solves a sparse system whose matrix and vectors stay on the devices.

#include "kernels/sparse.hpp"
#include "shares.hpp"

#include <clsched/clsched.hpp>

#include <cmath>
#include <iostream>
#include <numeric>

namespace {

constexpr std::uint32_t side = 256;
constexpr std::uint32_t n = side * side;
constexpr std::size_t group = 64;

/// Screened diffusion on a square grid, in compressed rows. Those at its edges are shorter.
struct Matrix {
    Matrix() {
        for (std::uint32_t row = 0; row < n; ++row) {
            add(row >= side, row - side, -1);
            add(row % side > 0, row - 1, -1);
            add(true, row, 4.05F);
            add((row % side) + 1 < side, row + 1, -1);
            add(row + side < n, row + side, -1);
            offsets.push_back(static_cast<std::uint32_t>(values.size()));
        }
    }

    void add(bool is_inside, std::uint32_t column, float value) {
        if (is_inside) {
            columns.push_back(column);
            values.push_back(value);
        }
    }

    [[nodiscard]] std::vector<float> times(const std::vector<float>& x) const {
        std::vector<float> y(n);
        for (std::size_t row = 0; row < n; ++row) {
            for (std::size_t i = offsets[row]; i < offsets[row + 1]; ++i) {
                y[row] += values[i] * x[columns[i]];
            }
        }
        return y;
    }

    std::vector<std::uint32_t> offsets{0};
    std::vector<std::uint32_t> columns;
    std::vector<float> values;
};

} // namespace

int main() {
    const Matrix matrix;
    std::vector<float> solution(n);
    for (std::size_t i = 0; i < n; ++i) {
        solution[i] = std::sin(0.01F * static_cast<float>(i));
    }
    const std::vector<float> b = matrix.times(solution);

    clsched::Scheduler scheduler;
    const clsched::Program program{kernels::sparse};
    const clsched::Range range = clsched::Range{n}.local(group);
    const auto x = scheduler.buffer<float>(n);
    const auto q = scheduler.buffer<float>(n);
    const auto r = scheduler.buffer(b);
    const auto p = scheduler.buffer(b);
    std::vector<float> sums(n / group);
    const auto sum_after = [&](const clsched::Job& job) {
        job.wait();
        return std::reduce(sums.begin(), sums.end(), 0.0);
    };

    const clsched::Task multiply = program.kernel("multiply")(
        scheduler.buffer(matrix.offsets), scheduler.buffer(matrix.columns),
        scheduler.buffer(matrix.values), p, q, sums);
    const double start = std::inner_product(b.begin(), b.end(), b.begin(), 0.0);
    clsched::Job product;
    int steps = 0;
    for (double residual = start; residual > 1e-11 * start && steps < 1000; ++steps) {
        product = scheduler.parallel_for(range, multiply);
        const double a = residual / sum_after(product);
        const double next = sum_after(
            scheduler.parallel_for(range, program.kernel("descend")(a, p, q, x, r, sums)));
        scheduler.parallel_for(range, program.kernel("turn")(next / residual, r, p));
        residual = next;
    }

    const std::vector<float> found = x.read();
    float error = 0;
    for (std::size_t i = 0; i < n; ++i) {
        error = std::max(error, std::abs(found[i] - solution[i]));
    }
    std::cout << "after " << steps << " steps the largest error is " << error
              << "; the last product ran on\n";
    print_shares(product.report());
    return error < 1e-3 ? 0 : 1;
}
