// Images and samplers, which are PoCL's own.

#include "machine.hpp"

#include <algorithm>

namespace vgpu {
namespace {

using Sides = std::array<std::size_t, 3>;

cl_int CL_API_CALL list_formats(cl_context /*context*/, cl_mem_flags flags, cl_mem_object_type type,
                                cl_uint capacity, cl_image_format* formats, cl_uint* count) {
    return api([&](Lock&) {
        pass_on(machine().next->clGetSupportedImageFormats(machine().real_context, flags, type,
                                                           capacity, formats, count));
    });
}

cl_mem CL_API_CALL create_image(cl_context context, cl_mem_flags flags,
                                const cl_image_format* format, const cl_image_desc* description,
                                void* /*host*/, cl_int* error) {
    return creating<cl_mem>(error, [&](Lock& lock) {
        const auto memory = make_child<Memory>(find<Context>(context));
        const Gpu& gpu = memory->context->device->gpu;
        if (!gpu.has_images) {
            violate("an image on a device that has none", CL_INVALID_OPERATION);
        }
        pass_on(on_pocl(lock, [&](const cl_icd_dispatch& pocl) {
            cl_int code = CL_SUCCESS;
            memory->real = pocl.clCreateImage(machine().real_context, flags, format, description,
                                              nullptr, &code);
            return code != CL_SUCCESS
                       ? code
                       : pocl.clGetImageInfo(memory->real, CL_IMAGE_ELEMENT_SIZE,
                                             sizeof(std::size_t), &memory->pixel_bytes, nullptr);
        }));
        memory->size = memory->pixel_bytes;
        for (const std::size_t side : {description->image_width, description->image_height,
                                       description->image_depth, description->image_array_size}) {
            memory->size *= std::max<std::size_t>(side, 1);
        }
        if (gpu.shortage == Shortage::at_creation && !make_resident(*memory)) {
            throw Error{CL_MEM_OBJECT_ALLOCATION_FAILURE};
        }
        return publish(memory);
    });
}

cl_int copy_pixels(cl_command_queue handle, cl_mem buffer_handle, std::size_t offset,
                   cl_mem image_handle, Sides origin, Sides region, bool to_image,
                   const Ordering& ordering) {
    return api([&](Lock& lock) {
        const auto queue = find<Queue>(handle);
        Command command;
        command.memories = {find<Memory>(buffer_handle), find<Memory>(image_handle)};
        Memory* buffer = command.memories[0].get();
        const Memory* image = command.memories[1].get();
        const std::size_t bytes = image->pixel_bytes * region[0] * region[1] * region[2];
        if (bytes == 0 || offset + bytes > buffer->size) {
            violate("an image's copy that is empty or outside its buffer", CL_INVALID_VALUE);
        }
        command.device_bytes = 2 * static_cast<double>(bytes);
        command.fault =
            meet_fault(lock, *queue->context->device, queue->context.get(), Stage::kernel);
        command.action = [=](bool spoil) {
            if (spoil) {
                const std::scoped_lock contents(buffer->contents);
                std::memset(buffer->data + offset, noise, buffer->owns_data ? bytes : 0);
                return;
            }
            const cl_icd_dispatch& pocl = *machine().next;
            const std::scoped_lock real(machine().real_mutex);
            const auto call = [&](auto function) {
                function(machine().real_queue, image->real, CL_TRUE, origin.data(), region.data(),
                         0, 0, buffer->data + offset, 0, nullptr, nullptr);
            };
            to_image ? call(pocl.clEnqueueWriteImage) : call(pocl.clEnqueueReadImage);
        };
        add(lock, *queue, std::move(command), ordering, false);
    });
}

cl_int CL_API_CALL load(cl_command_queue queue, cl_mem buffer, cl_mem image, std::size_t offset,
                        const std::size_t* origin, const std::size_t* region, cl_uint count,
                        const cl_event* waits, cl_event* event) {
    return copy_pixels(queue, buffer, offset, image, {origin[0], origin[1], origin[2]},
                       {region[0], region[1], region[2]}, true, {count, waits, event});
}

cl_int CL_API_CALL store(cl_command_queue queue, cl_mem image, cl_mem buffer,
                         const std::size_t* origin, const std::size_t* region, std::size_t offset,
                         cl_uint count, const cl_event* waits, cl_event* event) {
    return copy_pixels(queue, buffer, offset, image, {origin[0], origin[1], origin[2]},
                       {region[0], region[1], region[2]}, false, {count, waits, event});
}

cl_sampler CL_API_CALL create_sampler(cl_context context, cl_bool normalized,
                                      cl_addressing_mode addressing, cl_filter_mode filter,
                                      cl_int* error) {
    return creating<cl_sampler>(error, [&](Lock& lock) {
        const auto sampler = make_child<Sampler>(find<Context>(context));
        pass_on(on_pocl(lock, [&](const cl_icd_dispatch& pocl) {
            cl_int code = CL_SUCCESS;
            sampler->real =
                pocl.clCreateSampler(machine().real_context, normalized, addressing, filter, &code);
            return code;
        }));
        return publish(sampler);
    });
}

} // namespace

Sampler::~Sampler() {
    if (real != nullptr) {
        const std::scoped_lock lock(machine().real_mutex);
        machine().next->clReleaseSampler(real);
    }
}

void add_image_calls(cl_icd_dispatch& table) {
    table.clGetSupportedImageFormats = list_formats;
    table.clCreateImage = create_image;
    table.clEnqueueCopyBufferToImage = load;
    table.clEnqueueCopyImageToBuffer = store;
    table.clCreateSampler = create_sampler;
}

} // namespace vgpu
