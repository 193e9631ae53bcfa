#include "device/driver/trial.hpp"

#include <array>
#include <numeric>
#include <utility>

namespace clsched::device {

void run_trial(const Context& context) {
    const auto program = context.compile(
        "kernel void trial(global uint* x) { x[get_global_id(0)] = x[get_global_id(0)] * 3 + 1; }",
        "");
    const auto kernel = create(CLSCHED_CALL(clCreateKernel), program.get(), "trial");
    const auto queue = context.make_queue();
    std::array<cl_uint, 64> data{};
    std::iota(data.begin(), data.end(), 0U);
    const auto buffer = create(CLSCHED_CALL(clCreateBuffer), context.get(),
                               cl_mem_flags{CL_MEM_READ_WRITE}, sizeof(data), nullptr);
    cl_mem memory = buffer.get();
    check(clSetKernelArg(kernel.get(), 0, sizeof(cl_mem), static_cast<const void*>(&memory)),
          "clSetKernelArg");

    // One command at a time, since one that follows a failed command may never end.
    const auto finish = [](const Owned<cl_event>& owned) {
        cl_event event = owned.get();
        check(clWaitForEvents(1, &event), "clWaitForEvents");
    };
    const std::size_t count = data.size();
    const std::size_t zero = 0;
    finish(enqueue(CLSCHED_CALL(clEnqueueWriteBuffer), nullptr, queue.get(), memory,
                   cl_bool{CL_FALSE}, zero, sizeof(data), data.data()));
    finish(enqueue(CLSCHED_CALL(clEnqueueNDRangeKernel), nullptr, queue.get(), kernel.get(), 1U,
                   nullptr, &count, nullptr));
    finish(enqueue(CLSCHED_CALL(clEnqueueReadBuffer), nullptr, queue.get(), memory,
                   cl_bool{CL_TRUE}, zero, sizeof(data), data.data()));
    cl_uint expected = 1;
    for (const cl_uint value : data) {
        if (value != std::exchange(expected, expected + 3)) {
            throw std::runtime_error("a trial kernel gave a wrong result");
        }
    }
}

} // namespace clsched::device
