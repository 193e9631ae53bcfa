#include "peers/splitters.hpp"

#include "kernels/basics.hpp"
#include "peers/opencl.hpp"
#include "timing.hpp"
#include "virtual_gpu.hpp"

#include <atomic>
#include <deque>
#include <thread>

namespace bench {
namespace {

struct Lane : Peer {
    Lane(const clsched::DeviceInfo& info, std::size_t bytes)
        : Peer(kernels::basics, info), writes(context, device), reads(context, device),
          buffer(context, CL_MEM_READ_WRITE, bytes), advance(kernel("advance", 1U, buffer)) {}

    [[nodiscard]] cl::Event start(std::uint32_t* x, std::size_t first, std::size_t count,
                                  std::size_t steps) const {
        constexpr std::size_t size = sizeof(std::uint32_t);
        std::vector<cl::Event> before(1);
        writes.enqueueWriteBuffer(buffer, CL_FALSE, first * size, count * size, x + first, nullptr,
                                  before.data());
        writes.flush();
        for (std::size_t step = 0; step < steps; ++step) {
            queue.enqueueNDRangeKernel(advance, first, count, 256, &before, before.data());
        }
        queue.flush();
        cl::Event read;
        reads.enqueueReadBuffer(buffer, CL_FALSE, first * size, count * size, x + first, &before,
                                &read);
        reads.flush();
        return read;
    }

    cl::CommandQueue writes;
    cl::CommandQueue reads;
    cl::Buffer buffer;
    cl::Kernel advance;
};

} // namespace

double split_by_hand(std::vector<std::uint32_t>& x, std::size_t chunks, std::size_t steps,
                     Dealing dealing) {
    std::deque<Lane> lanes;
    for (const clsched::DeviceInfo& device : clsched::devices()) {
        lanes.emplace_back(device, x.size() * sizeof(std::uint32_t));
    }
    const std::size_t length = x.size() / chunks;
    std::atomic<std::size_t> shared_next = 0;
    const auto feed = [&](std::size_t lane) {
        const bool even = dealing == Dealing::evenly;
        std::size_t own_next = chunks * lane / lanes.size();
        const std::size_t end = even ? chunks * (lane + 1) / lanes.size() : chunks;
        cl::Event previous;
        for (std::size_t chunk = 0; (chunk = even ? own_next++ : shared_next++) < end;) {
            const cl::Event read = lanes[lane].start(x.data(), chunk * length, length, steps);
            if (previous() != nullptr) {
                previous.wait();
            }
            previous = read;
        }
        lanes[lane].reads.finish();
    };
    vgpu::start_clock();
    return seconds_of([&] {
        std::vector<std::jthread> threads;
        threads.reserve(lanes.size());
        for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
            threads.emplace_back(feed, lane);
        }
    });
}

} // namespace bench
