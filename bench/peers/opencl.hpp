#pragma once

// What the hand-written OpenCL peers share.

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

#include <clsched/clsched.hpp>

#include <string>
#include <vector>

namespace bench {

/// The device that peers run on: the first GPU that `CLSCHED_DEVICES` allows, else the first
/// device.
clsched::DeviceInfo main_device();
/// Throws `Unavailable` if there is none.
clsched::DeviceInfo cpu_device();
std::string describe_machine();

/// Waits until every device has built the task's kernels. Nothing runs, so no speed is learnt.
void build_everywhere(clsched::Scheduler& scheduler, const clsched::Task& task);

struct Peer {
    explicit Peer(const char* source, const clsched::DeviceInfo& info = main_device());

    template <class... Arguments>
    cl::Kernel kernel(const char* name, const Arguments&... arguments) const {
        cl::Kernel kernel(program, name);
        cl_uint position = 0;
        (kernel.setArg(position++, arguments), ...);
        return kernel;
    }

    cl::Device device;
    cl::Context context;
    cl::CommandQueue queue;
    cl::Program program;
};

class HostArray {
public:
    HostArray(const Peer& peer, std::size_t count, bool pinned) : queue_(peer.queue) {
        if (pinned) {
            buffer_ = cl::Buffer(peer.context, CL_MEM_ALLOC_HOST_PTR, count * sizeof(float));
            data_ = static_cast<float*>(queue_.enqueueMapBuffer(
                buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, count * sizeof(float)));
        } else {
            ordinary_.resize(count);
            data_ = ordinary_.data();
        }
    }
    HostArray(const HostArray&) = delete;
    HostArray& operator=(const HostArray&) = delete;
    ~HostArray() {
        if (buffer_() != nullptr) {
            clEnqueueUnmapMemObject(queue_(), buffer_(), data_, 0, nullptr, nullptr);
            clFinish(queue_());
        }
    }

    [[nodiscard]] float* data() const { return data_; }

private:
    cl::CommandQueue queue_;
    cl::Buffer buffer_;
    std::vector<float> ordinary_;
    float* data_ = nullptr;
};

} // namespace bench
