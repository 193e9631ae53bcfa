#pragma once

// VkFFT behind a small class, in a file of its own because its header is slow to compile.

#include <CL/cl.h>

#include <complex>
#include <cstddef>
#include <memory>
#include <numbers>
#include <span>
#include <vector>

/// Forward transforms in place, on one device.
class FftPlan {
public:
    static constexpr std::size_t points = 1024;
    /// VkFFT fixes the number of transforms in a launch when it plans.
    static constexpr std::size_t block = 256;

    FftPlan(cl_context context, cl_device_id device, std::size_t transforms_at_once = block);
    FftPlan(const FftPlan&) = delete;
    FftPlan& operator=(const FftPlan&) = delete;
    ~FftPlan();

    /// `transforms` is a multiple of those at once.
    void enqueue(cl_command_queue queue, cl_mem signal, std::size_t transforms);

private:
    struct Application;

    std::unique_ptr<Application> application_;
};

/// Whether `bins` is the transform of x[a] = (first + a)(1 + i), by its closed form.
inline bool is_transform_of_ramp(std::span<const std::complex<float>> bins, double first) {
    using Complex = std::complex<double>;
    constexpr double n = FftPlan::points;
    // The sum of a * w^a over a whole period is n / (w - 1), whatever constant is added to a.
    static const std::vector<Complex> others = [] {
        std::vector<Complex> values(FftPlan::points);
        for (std::size_t k = 1; k < values.size(); ++k) {
            const double angle = -2 * std::numbers::pi * static_cast<double>(k) / n;
            values[k] = Complex(n, n) / (std::polar(1.0, angle) - 1.0);
        }
        return values;
    }();
    const double sum = n * (first + ((n - 1) / 2));
    const double tolerance = 2e-6 * sum;
    bool right = std::abs(Complex(bins[0]) - Complex(sum, sum)) < tolerance;
    for (std::size_t k = 1; k < FftPlan::points; ++k) {
        right &= std::norm(Complex(bins[k]) - others[k]) < tolerance * tolerance;
    }
    return right;
}
