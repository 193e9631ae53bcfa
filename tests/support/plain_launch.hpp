#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <vector>

namespace test {

/// Throws if the kernel fails, which a later read need not show.
inline void launch_and_wait(const cl::CommandQueue& queue, const cl::Kernel& kernel,
                            const cl::NDRange& offset, const cl::NDRange& size,
                            const cl::NDRange& group) {
    cl::Event launch;
    queue.enqueueNDRangeKernel(kernel, offset, size, group, nullptr, &launch);
    launch.wait();
}

/// The reference for splitting: a program built as it is, on the machine's first device.
struct Plain {
    explicit Plain(const char* source) : program(context, source) { program.build(""); }

    static cl::Device first_device() {
        std::vector<cl::Platform> platforms;
        cl::Platform::get(&platforms);
        for (const cl::Platform& platform : platforms) {
            cl_device_id id = nullptr;
            if (clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 1, &id, nullptr) == CL_SUCCESS) {
                return cl::Device(id, true);
            }
        }
        throw std::runtime_error("there is no OpenCL device");
    }

    template <class T>
    cl::Buffer upload(std::vector<T>& data) const {
        return {context, CL_MEM_COPY_HOST_PTR, data.size() * sizeof(T), data.data()};
    }

    template <class T>
    void download(const cl::Buffer& buffer, std::vector<T>& data) const {
        queue.enqueueReadBuffer(buffer, CL_TRUE, 0, data.size() * sizeof(T), data.data());
    }

    cl::Device device = first_device();
    cl::Context context{device};
    cl::CommandQueue queue{context, device};
    cl::Program program;
};

} // namespace test
