#pragma once

// What the hand-written OpenCL peers share.

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

#include <clsched/clsched.hpp>

#include <string>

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

} // namespace bench
