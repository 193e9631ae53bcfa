#include "peers/opencl.hpp"

#include "device/driver/selection.hpp"
#include "kernels/stream.hpp"
#include "stream_work.hpp"
#include "timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <semaphore>
#include <thread>

namespace bench {
namespace {

std::vector<clsched::DeviceInfo> allowed_devices() {
    const std::string filter = clsched::device::filter_or_environment("");
    std::vector<clsched::DeviceInfo> devices = clsched::devices(filter);
    if (devices.empty()) {
        const clsched::device::Inventory inventory = clsched::device::discover();
        throw std::runtime_error(
            clsched::device::explain_no_match(inventory.devices, inventory.skipped, filter));
    }
    return devices;
}

struct StreamPeer : Peer {
    explicit StreamPeer(const StreamWork& work)
        : Peer(kernels::stream), x(*this, work.count, work.pinned),
          y(*this, work.count, work.pinned) {}

    struct Slot {
        cl::Buffer x;
        cl::Buffer y;
        cl::Kernel kernel;
    };

    [[nodiscard]] Slot slot(std::size_t count, int rounds) const {
        const cl::Buffer in(context, CL_MEM_READ_ONLY, count * sizeof(float));
        const cl::Buffer out(context, CL_MEM_WRITE_ONLY, count * sizeof(float));
        return {in, out, kernel("stream", rounds, in, out)};
    }

    HostArray x;
    HostArray y;
};

} // namespace

clsched::DeviceInfo main_device() {
    const std::vector<clsched::DeviceInfo> devices = allowed_devices();
    const auto gpu =
        std::ranges::find(devices, clsched::DeviceType::gpu, &clsched::DeviceInfo::type);
    return gpu == devices.end() ? devices.front() : *gpu;
}

clsched::DeviceInfo cpu_device() {
    const std::vector<clsched::DeviceInfo> devices = clsched::devices("cpu");
    if (devices.empty()) {
        throw Unavailable("there is no CPU device");
    }
    return devices.front();
}

std::string describe_machine() {
    std::string text;
    for (const clsched::DeviceInfo& device : allowed_devices()) {
        text += device.name + "; ";
    }
    return fmt::format("{}{} host threads", text, std::thread::hardware_concurrency());
}

void build_everywhere(clsched::Scheduler& scheduler, const clsched::Task& task) {
    // A program is known after its first build, so an empty range would not wait for the others.
    const clsched::Job job = scheduler.submit(0, task);
    job.wait();
    const auto building = [](const clsched::DeviceReport& device) {
        return device.note == "it is still building";
    };
    while (std::ranges::any_of(job.report().devices, building)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

Peer::Peer(const char* source, const clsched::DeviceInfo& info)
    : device(clsched::device::discover().devices.at(info.index).id, true), context(device),
      queue(context, device), program(context, source) {
    program.build("");
}

double balanced_rounds(const Setting& setting) {
    const StreamWork work = balanced_stream(setting, true);
    const Peer peer(kernels::stream);
    const std::size_t bytes = work.count * sizeof(float);
    const HostArray x(peer, work.count, true);
    std::fill_n(x.data(), work.count, 0.5F);
    const cl::Buffer in(peer.context, CL_MEM_READ_WRITE, bytes);
    const cl::Buffer out(peer.context, CL_MEM_READ_WRITE, bytes);
    const auto time = [](const std::function<void()>& run) {
        return median(repeat(1, 3, 1, run, [] {}).values);
    };
    const double upload =
        time([&] { peer.queue.enqueueWriteBuffer(in, CL_TRUE, 0, bytes, x.data()); });
    double rounds = 1;
    for (int step = 0; step < setting.pick(6, 1); ++step) {
        const cl::Kernel kernel = peer.kernel("stream", static_cast<int>(rounds), in, out);
        const double seconds = time([&] {
            peer.queue.enqueueNDRangeKernel(kernel, cl::NullRange, work.count);
            peer.queue.finish();
        });
        rounds = std::max(1.0, std::round(rounds * upload / seconds));
    }
    return rounds;
}

Measurement link_floor(const StreamWork& work) {
    const StreamPeer peer(work);
    const StreamPeer::Slot slot = peer.slot(work.count, 0);
    const cl::CommandQueue other(peer.context, peer.device);
    const std::size_t bytes = work.count * sizeof(float);
    std::fill_n(peer.x.data(), work.count, 2.0F);
    peer.queue.enqueueWriteBuffer(slot.y, CL_TRUE, 0, bytes, peer.x.data());
    const auto run = [&] {
        peer.queue.enqueueWriteBuffer(slot.x, CL_FALSE, 0, bytes, peer.x.data());
        peer.queue.flush();
        other.enqueueReadBuffer(slot.y, CL_TRUE, 0, bytes, peer.y.data());
        peer.queue.finish();
    };
    Measurement measurement = repeat(work.warm_ups, work.runs, work.scale, run, [&] {
        require(std::equal(peer.x.data(), peer.x.data() + work.count, peer.y.data()),
                "the download");
        std::fill_n(peer.y.data(), work.count, 0.0F);
    });
    measurement.note = "both ways at once, no kernel";
    return measurement;
}

Measurement blocking_loop(const StreamWork& work) {
    const StreamPeer peer(work);
    const std::size_t piece = work.task == 0 ? work.count : work.task;
    const StreamPeer::Slot slot = peer.slot(piece, work.rounds);
    return measure_stream(work, peer.x.data(), peer.y.data(), [&] {
        for (std::size_t at = 0; at < work.count; at += piece) {
            peer.queue.enqueueWriteBuffer(slot.x, CL_TRUE, 0, piece * sizeof(float),
                                          peer.x.data() + at);
            peer.queue.enqueueNDRangeKernel(slot.kernel, cl::NullRange, piece);
            peer.queue.enqueueReadBuffer(slot.y, CL_TRUE, 0, piece * sizeof(float),
                                         peer.y.data() + at);
        }
    });
}

Measurement three_queues(const StreamWork& work, Refill refill) {
    const StreamPeer peer(work);
    const cl::CommandQueue writes(peer.context, peer.device);
    const cl::CommandQueue reads(peer.context, peer.device);
    // Static, because a callback may still be inside `release` when its run has ended.
    static std::counting_semaphore<> ended(0);
    return with_best_piece(work, [&](std::size_t piece) {
        // A deep ring is the usual defence against late callbacks.
        std::vector<StreamPeer::Slot> slots;
        while (slots.size() < std::min<std::size_t>(work.count / piece, work.task == 0 ? 8 : 64)) {
            slots.push_back(peer.slot(piece, work.rounds));
        }
        std::vector<cl::Event> downloads(slots.size());
        return measure_stream(work, peer.x.data(), peer.y.data(), [&] {
            for (std::size_t i = 0; i < (work.count / piece) + slots.size(); ++i) {
                cl::Event& read = downloads[i % slots.size()];
                if (i >= slots.size() && refill == Refill::on_callbacks) {
                    ended.acquire();
                } else if (i >= slots.size()) {
                    read.wait();
                }
                if (i >= work.count / piece) {
                    continue;
                }
                const StreamPeer::Slot& slot = slots[i % slots.size()];
                std::vector<cl::Event> written(1);
                std::vector<cl::Event> computed(1);
                writes.enqueueWriteBuffer(slot.x, CL_FALSE, 0, piece * sizeof(float),
                                          peer.x.data() + (i * piece), nullptr, written.data());
                writes.flush();
                peer.queue.enqueueNDRangeKernel(slot.kernel, cl::NullRange, piece, cl::NullRange,
                                                &written, computed.data());
                peer.queue.flush();
                reads.enqueueReadBuffer(slot.y, CL_FALSE, 0, piece * sizeof(float),
                                        peer.y.data() + (i * piece), &computed, &read);
                if (refill == Refill::on_callbacks) {
                    read.setCallback(CL_COMPLETE, [](cl_event, cl_int, void*) { ended.release(); });
                }
                reads.flush();
            }
        });
    });
}

} // namespace bench
