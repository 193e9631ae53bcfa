#pragma once

// VkFFT behind a small class, in a file of its own because its header is slow to compile.

#include <CL/cl.h>

#include <complex>
#include <cstddef>
#include <memory>
#include <span>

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
bool is_transform_of_ramp(std::span<const std::complex<float>> bins, double first);
