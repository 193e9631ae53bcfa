#include "fft_plan.hpp"

#include <vkFFT.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace {

constexpr std::size_t transform_bytes = FftPlan::points * sizeof(std::complex<float>);

void check(VkFFTResult result) {
    if (result != VKFFT_SUCCESS) {
        throw std::runtime_error("VkFFT gave error " + std::to_string(result));
    }
}

} // namespace

/// VkFFT keeps pointers to all of these.
struct FftPlan::Application {
    cl_context context = nullptr;
    cl_device_id device = nullptr;
    std::size_t at_once = 0;
    std::uint64_t bytes = 0;
    cl_mem signal = nullptr;
    cl_command_queue queue = nullptr;
    VkFFTApplication library{};
};

FftPlan::FftPlan(cl_context context, cl_device_id device, std::size_t transforms_at_once)
    : application_(std::make_unique<Application>(
          Application{context, device, transforms_at_once, transforms_at_once * transform_bytes})) {
    VkFFTConfiguration configuration{};
    configuration.FFTdim = 1;
    configuration.size[0] = points;
    configuration.numberBatches = transforms_at_once;
    configuration.context = &application_->context;
    configuration.device = &application_->device;
    configuration.bufferSize = &application_->bytes;
    configuration.specifyOffsetsAtLaunch = 1;
    configuration.makeForwardPlanOnly = 1;
    check(initializeVkFFT(&application_->library, configuration));
}

FftPlan::~FftPlan() {
    deleteVkFFT(&application_->library);
}

void FftPlan::enqueue(cl_command_queue queue, cl_mem signal, std::size_t transforms) {
    application_->queue = queue;
    application_->signal = signal;
    for (std::size_t first = 0; first < transforms; first += application_->at_once) {
        VkFFTLaunchParams launch{};
        launch.commandQueue = &application_->queue;
        launch.buffer = &application_->signal;
        launch.bufferOffset = first * transform_bytes;
        check(VkFFTAppend(&application_->library, -1, &launch));
    }
}
