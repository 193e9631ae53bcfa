// Four CUDA streams, as NVIDIA's guide to overlapping transfers has it, and a CUDA graph.

#include "peers/cuda_graph.hpp"
#include "stream_work.hpp"
#include "timing.hpp"

#include <array>
#include <numeric>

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

__global__ void step5(const unsigned* now, unsigned* next, int side) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y;
    unsigned value = now[y * side + x];
    if (x >= 2 && y >= 2 && x < side - 2 && y < side - 2) {
        value *= 0U - 24U;
        for (int dy = -2; dy <= 2; ++dy) {
            for (int dx = -2; dx <= 2; ++dx) {
                value += now[(y + dy) * side + x + dx];
            }
        }
    }
    next[y * side + x] = value + 1;
}

void require_a_device() {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
        throw Unavailable("there is no CUDA device");
    }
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

Measurement cuda_graph_steps(const Setting& setting, std::size_t side, std::size_t count) {
    require_a_device();
    std::vector<unsigned> cells(side * side);
    std::iota(cells.begin(), cells.end(), 0U);
    const std::size_t bytes = cells.size() * sizeof(unsigned);
    std::array<unsigned*, 2> grids{};
    for (unsigned*& grid : grids) {
        check(cudaMalloc(&grid, bytes));
        check(cudaMemcpy(grid, cells.data(), bytes, cudaMemcpyHostToDevice));
    }
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const auto width = static_cast<unsigned>(side);
    const unsigned block = std::min(width, 256U);
    for (std::size_t i = 0; i < count; ++i) {
        step5<<<dim3(width / block, width), block, 0, stream>>>(grids[i % 2], grids[1 - i % 2],
                                                                width);
    }
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t steps = nullptr;
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&steps, graph, 0));

    std::size_t done = 0;
    const auto run = [&] {
        check(cudaGraphLaunch(steps, stream));
        check(cudaStreamSynchronize(stream));
        done += count;
    };
    return repeat(setting.pick(2, 0), setting.pick(9, 1), 1e6 / static_cast<double>(count), run,
                  [&] {
                      check(cudaMemcpy(cells.data(), grids[0], bytes, cudaMemcpyDeviceToHost));
                      for (std::size_t i = 0; i < cells.size(); ++i) {
                          require(cells[i] == static_cast<unsigned>(i + done), "an element");
                      }
                  });
}

Measurement cuda_streams(const StreamWork& work) {
    require_a_device();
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
