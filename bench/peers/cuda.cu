// Four CUDA streams, as NVIDIA's guide to overlapping transfers has it.

#include "stream_work.hpp"

#include <array>

namespace bench {
namespace {

__global__ void stream_kernel(int rounds, const float* x, float* y) {
    const size_t i = static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    float value = x[i];
    for (int round = 0; round < rounds; ++round) {
        value = fmaf(value, 0.999F, 0.001F);
    }
    y[i] = value;
}

void check(cudaError_t error) {
    if (error != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(error));
    }
}

struct Slot {
    cudaStream_t stream = nullptr;
    float* x = nullptr;
    float* y = nullptr;
};

} // namespace

Measurement cuda_streams(const StreamWork& work) {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
        throw Unavailable("there is no CUDA device");
    }
    // The process ends with this row, and that frees what is allocated here.
    std::vector<float> ordinary(work.pinned ? 0 : 2 * work.count);
    float* x = ordinary.data();
    if (work.pinned) {
        check(cudaMallocHost(&x, 2 * work.count * sizeof(float)));
    }
    float* y = x + work.count;
    return with_best_piece(work, [&](std::size_t piece) {
        const std::size_t bytes = piece * sizeof(float);
        std::array<Slot, 4> slots;
        for (Slot& slot : slots) {
            check(cudaStreamCreateWithFlags(&slot.stream, cudaStreamNonBlocking));
            check(cudaMalloc(&slot.x, bytes));
            check(cudaMalloc(&slot.y, bytes));
        }
        return measure_stream(work, x, y, [&] {
            for (std::size_t at = 0; at < work.count; at += piece) {
                const Slot& slot = slots[at / piece % slots.size()];
                check(cudaMemcpyAsync(slot.x, x + at, bytes, cudaMemcpyHostToDevice, slot.stream));
                stream_kernel<<<piece / 256, 256, 0, slot.stream>>>(work.rounds, slot.x, slot.y);
                check(cudaMemcpyAsync(y + at, slot.y, bytes, cudaMemcpyDeviceToHost, slot.stream));
            }
            check(cudaDeviceSynchronize());
        });
    });
}

} // namespace bench
