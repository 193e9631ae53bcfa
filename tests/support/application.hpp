#pragma once

#include "support/basics.hpp"
#include "support/plain_launch.hpp"

namespace test {

/// An application on one device, with a scheduler for all of them.
struct Application : Basics {
    explicit Application(const clsched::DeviceInfo& info, clsched::Options options = {})
        : device(info.id, true), index(info.index), scheduler(with_context(std::move(options))) {
        own_program.build("");
    }

    [[nodiscard]] clsched::Options with_context(clsched::Options options) const {
        options.contexts = {context};
        return options;
    }

    [[nodiscard]] cl::Buffer upload(Numbers data) const {
        return {context, CL_MEM_COPY_HOST_PTR, 4 * data.size(), data.data()};
    }

    [[nodiscard]] Numbers download(const cl::Buffer& buffer) const {
        Numbers data(buffer.getInfo<CL_MEM_SIZE>() / 4);
        queue.enqueueReadBuffer(buffer, CL_TRUE, 0, 4 * data.size(), data.data());
        return data;
    }

    /// Launches `advance` itself.
    [[nodiscard]] cl::Event own_advance(const cl::Buffer& buffer, std::uint32_t add,
                                        const std::vector<cl::Event>& after = {}) const {
        cl::Kernel kernel(own_program, "advance");
        kernel.setArg(0, add);
        kernel.setArg(1, buffer);
        cl::Event event;
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, buffer.getInfo<CL_MEM_SIZE>() / 4,
                                   cl::NullRange, &after, &event);
        return event;
    }

    cl::Device device;
    std::size_t index;
    cl::Context context{device};
    cl::CommandQueue queue{context, device};
    cl::Program own_program{context, kernels::basics};
    clsched::Scheduler scheduler;
};

} // namespace test
