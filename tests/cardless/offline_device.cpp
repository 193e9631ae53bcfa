// Preloaded, this offers the GPU model $ROCM_TARGET although the machine has no card. ROCm can
// compile for such an "offline" device and describe its kernels, but lists it only in a special
// context, calls it unavailable, and gives it no queue.

#include <CL/cl_ext.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

#include <dlfcn.h>

namespace {

cl_device_id find_offline(cl_platform_id platform, std::string_view model) {
    const std::array<cl_context_properties, 5> offline{
        CL_CONTEXT_OFFLINE_DEVICES_AMD, 1, CL_CONTEXT_PLATFORM,
        reinterpret_cast<cl_context_properties>(platform), 0};
    // It is kept, since it owns the devices.
    static auto* const context =
        clCreateContextFromType(offline.data(), CL_DEVICE_TYPE_GPU, nullptr, nullptr, nullptr);
    cl_uint count = 0;
    clGetContextInfo(context, CL_CONTEXT_NUM_DEVICES, sizeof(count), &count, nullptr);
    std::vector<cl_device_id> all(count);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, std::span(all).size_bytes(),
                     static_cast<void*>(all.data()), nullptr);
    const auto found = std::ranges::find_if(all, [&](cl_device_id device) {
        std::array<char, 64> name{};
        clGetDeviceInfo(device, CL_DEVICE_NAME, name.size(), name.data(), nullptr);
        return model == name.data();
    });
    return found == all.end() ? nullptr : *found;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type /*type*/, cl_uint room,
                      cl_device_id* devices, cl_uint* count) {
    const char* model = std::getenv("ROCM_TARGET"); // NOLINT(concurrency-mt-unsafe)
    auto* const device = find_offline(platform, model == nullptr ? "" : model);
    if (count != nullptr) {
        *count = device == nullptr ? 0 : 1;
    }
    std::fill_n(devices, std::min(room, 1U), device);
    return device == nullptr ? CL_DEVICE_NOT_FOUND : CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info question, std::size_t room, void* answer,
                       std::size_t* size) {
    static const auto ask =
        reinterpret_cast<decltype(&clGetDeviceInfo)>(dlsym(RTLD_NEXT, "clGetDeviceInfo"));
    constexpr std::array<cl_device_info, 3> affirmed{
        CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE, CL_DEVICE_ENDIAN_LITTLE};
    const cl_int code = ask(device, question, room, answer, size);
    if (code == CL_SUCCESS && answer != nullptr && std::ranges::count(affirmed, question) > 0) {
        *static_cast<cl_bool*>(answer) = CL_TRUE;
    }
    return code;
}

// A context is made with one queue, which building never uses. So any handle serves.
cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id /*device*/,
                                      cl_command_queue_properties /*properties*/, cl_int* code) {
    *code = CL_SUCCESS;
    return reinterpret_cast<cl_command_queue>(context);
}

cl_int clReleaseCommandQueue(cl_command_queue /*queue*/) {
    return CL_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
