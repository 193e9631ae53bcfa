#include "device/driver/quirks.hpp"
#include "sources/comparisons.hpp"
#include "support/plain_launch.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <numeric>

namespace test {
namespace {

using Words = std::vector<std::int32_t>;

constexpr std::size_t items = std::size_t{1} << 16U;
constexpr std::size_t bytes = items * sizeof(std::int32_t);

Words inputs() {
    Words words(items);
    std::iota(words.begin(), words.end(), 3);
    return words;
}

Words launch_plainly(const PlainBuild& plain, cl::Kernel kernel, std::size_t group) {
    Words words = inputs();
    const cl::Buffer buffer(plain.context, CL_MEM_COPY_HOST_PTR, bytes, words.data());
    const cl::CommandQueue queue(plain.context, plain.device);
    kernel.setArg(0, buffer);
    launch_and_wait(queue, kernel, cl::NullRange, {items}, {group});
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes, words.data());
    return words;
}

} // namespace

void compare_results(const clsched::device::DeviceProperties& device, const SourceFile& file,
                     const PlainBuild& plain, Findings& findings) {
    using namespace clsched;
    // The array does not fit, so even one device has to split it.
    Scheduler scheduler{
        {.devices = device.info.index, .memory_limit = findings.unsliced == 0 ? bytes / 2 : 0}};
    const Program program = Program::from_file(file.path, file.options);
    for (const cl::Kernel& kernel : plain.kernels) {
        if (kernel.getInfo<CL_KERNEL_NUM_ARGS>() != 1) {
            continue;
        }
        const std::string name =
            device::quirks::name_as_written(kernel.getInfo<CL_KERNEL_FUNCTION_NAME>());
        const std::size_t required =
            kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(plain.device)[0];
        const std::size_t group = required == 0 ? 32 : required;
        if (group > kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(plain.device)) {
            continue;
        }
        const Words expected = launch_plainly(plain, kernel, group);
        Words words = inputs();
        try {
            scheduler
                .parallel_for(Range{items}.local(group),
                              program.kernel(name)(inout(std::as_writable_bytes(std::span(words)))))
                .wait();
            const auto [ours, theirs] = std::ranges::mismatch(words, expected);
            if (ours != words.end()) {
                findings.differences.push_back(fmt::format("{} gives {} at {}, not {}", name, *ours,
                                                           ours - words.begin(), *theirs));
            }
        } catch (const Error& error) {
            findings.differences.push_back(name + " fails: " + error.what());
        }
        ++findings.launched;
    }
}

} // namespace test
