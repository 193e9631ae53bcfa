// The virtual GPUs must catch what they claim to, or the other tests prove nothing.

#include "support/plain_launch.hpp"
#include "virtual/fixture.hpp"

namespace test {
namespace {

struct Layer : OnVirtualGpus {
    Layer() { vgpu::configure({{.ordinary_memory_blocks = false}}); }

    Numbers data = counting(4);
};

TEST_F(Layer, HoldsCommandsUntilFlushedAndReportsAWaitForOne) {
    const Plain plain(kernels::basics);
    const cl::CommandQueue other(plain.context, plain.device);
    const cl::Buffer buffer(plain.context, CL_MEM_READ_WRITE, 16);
    std::vector<cl::Event> written(1);
    plain.queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, 16, data.data(), nullptr, written.data());
    EXPECT_THROW(other.enqueueReadBuffer(buffer, CL_FALSE, 0, 16, data.data(), &written),
                 cl::Error);
    EXPECT_EQ(written[0].getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(), CL_QUEUED);
    EXPECT_EQ(vgpu::take_violations().size(), 1U);
    written[0].wait();
    EXPECT_EQ(vgpu::live_objects() - leaked, 6U);
}

TEST_F(Layer, ReportsACallInsideACallback) {
    const Plain plain(kernels::basics);
    const cl::Buffer buffer(plain.context, CL_MEM_READ_WRITE, 16);
    cl::Event written;
    plain.queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, 16, data.data(), nullptr, &written);
    written.setCallback(CL_COMPLETE,
                        [](cl_event event, cl_int, void*) { clWaitForEvents(1, &event); });
    EXPECT_EQ(vgpu::take_violations(),
              std::vector<std::string>{"an OpenCL call inside an event callback"});
}

} // namespace
} // namespace test
