// The two functions that the ICD loader looks for.

#include "machine.hpp"

#include <CL/cl_layer.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>

namespace vgpu {
namespace {

/// A null entry would pass one of the layer's handles on to PoCL.
void not_played() {
    std::fputs("the virtual GPUs do not implement an OpenCL function that was called\n", stderr);
    std::abort();
}

template <class Handle>
cl_int CL_API_CALL retain(Handle handle) {
    return api([&](Lock&) {
        find<Object>(handle);
        ++machine().objects.at(handle).count;
    });
}

template <class Handle>
cl_int CL_API_CALL release(Handle handle) {
    // Destroyed after the lock is released, as that may have to wait for PoCL.
    std::shared_ptr<Object> object;
    return api([&](Lock&) {
        object = find<Object>(handle);
        if (--machine().objects.at(handle).count == 0) {
            object->on_release();
            machine().objects.erase(handle);
        }
    });
}

cl_icd_dispatch make_table() {
    std::array<void (*)(), sizeof(cl_icd_dispatch) / sizeof(void*)> entries{};
    entries.fill(not_played);
    auto table = std::bit_cast<cl_icd_dispatch>(entries);
    table.clRetainContext = retain<cl_context>;
    table.clReleaseContext = release<cl_context>;
    table.clRetainCommandQueue = retain<cl_command_queue>;
    table.clReleaseCommandQueue = release<cl_command_queue>;
    table.clRetainMemObject = retain<cl_mem>;
    table.clReleaseMemObject = release<cl_mem>;
    table.clRetainProgram = retain<cl_program>;
    table.clReleaseProgram = release<cl_program>;
    table.clRetainKernel = retain<cl_kernel>;
    table.clReleaseKernel = release<cl_kernel>;
    table.clReleaseSampler = release<cl_sampler>;
    table.clRetainEvent = retain<cl_event>;
    table.clReleaseEvent = release<cl_event>;
    add_platform_calls(table);
    add_program_calls(table);
    add_command_calls(table);
    add_transfer_calls(table);
    add_image_calls(table);
    return table;
}

} // namespace
} // namespace vgpu

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" cl_int CL_API_CALL clGetLayerInfo(cl_layer_info what, std::size_t capacity, void* value,
                                             std::size_t* size) {
    return vgpu::api([&](vgpu::Lock&) {
        vgpu::pass_on(what == CL_LAYER_API_VERSION ? CL_SUCCESS : CL_INVALID_VALUE);
        vgpu::Answer{capacity, value, size}(cl_layer_api_version{CL_LAYER_API_VERSION_100});
    });
}

extern "C" cl_int CL_API_CALL clInitLayer(cl_uint entries, const cl_icd_dispatch* next,
                                          cl_uint* own_entries, const cl_icd_dispatch** own) {
    static const cl_icd_dispatch table = vgpu::make_table();
    const vgpu::Lock lock(vgpu::machine().mutex);
    vgpu::machine().next = next;
    *own = &table;
    *own_entries = std::min<cl_uint>(entries, sizeof(table) / sizeof(void*));
    return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
