// Platforms, devices, contexts and buffers.

#include "machine.hpp"

#include <algorithm>
#include <new>

namespace vgpu {
namespace {

constexpr std::align_val_t page{4096};
constexpr cl_device_info topology_amd = 0x4037;
constexpr cl_device_info board_name_amd = 0x4038;
constexpr cl_device_info free_memory_amd = 0x4039;
/// The kernels meet PoCL's compiler, but not its old runtime's bugs with concurrent launches.
constexpr const char* platform_version = "OpenCL 1.2 Virtual, on the compiler of PoCL 99";

void open_pocl() {
    Machine& all = machine();
    std::array<cl_platform_id, 16> platforms{};
    cl_uint count = 0;
    pass_on(all.next->clGetPlatformIDs(platforms.size(), platforms.data(), &count));
    for (cl_uint i = 0; i < count && all.real_device == nullptr; ++i) {
        std::array<char, 256> name{};
        all.next->clGetPlatformInfo(platforms.at(i), CL_PLATFORM_NAME, name.size(), name.data(),
                                    nullptr);
        if (std::string_view(name.data()) == "Portable Computing Language") {
            all.next->clGetDeviceIDs(platforms.at(i), CL_DEVICE_TYPE_CPU, 1, &all.real_device,
                                     nullptr);
        }
    }
    if (all.real_device == nullptr) {
        violate("the virtual GPUs need PoCL, which is not installed", CL_DEVICE_NOT_FOUND);
    }
    all.real_context =
        all.next->clCreateContext(nullptr, 1, &all.real_device, nullptr, nullptr, nullptr);
    all.real_queue = all.next->clCreateCommandQueue(all.real_context, all.real_device, 0, nullptr);
}

template <class Handle, class T>
void list(const std::vector<T*>& items, cl_uint capacity, Handle* handles, cl_uint* count) {
    for (std::size_t i = 0; handles != nullptr && i < std::min<std::size_t>(capacity, items.size());
         ++i) {
        handles[i] = reinterpret_cast<Handle>(items[i]);
    }
    if (count != nullptr) {
        *count = static_cast<cl_uint>(items.size());
    }
}

cl_int CL_API_CALL get_platforms(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
    return api([&](Lock&) {
        if (machine().real_device == nullptr) {
            open_pocl();
        }
        list(machine().platforms, capacity, platforms, count);
        pass_on(machine().platforms.empty() ? CL_PLATFORM_NOT_FOUND_KHR : CL_SUCCESS);
    });
}

cl_int CL_API_CALL platform_info(cl_platform_id platform, cl_platform_info what,
                                 std::size_t capacity, void* value, std::size_t* size) {
    return api([&](Lock&) {
        const Platform& own = *reinterpret_cast<Platform*>(platform);
        const char* version = own.vendor == Vendor::none ? platform_version : "OpenCL 2.1 Virtual";
        Answer{capacity, value, size}.text(what == CL_PLATFORM_VERSION ? version : own.name);
    });
}

cl_int CL_API_CALL get_devices(cl_platform_id handle, cl_device_type /*type*/, cl_uint capacity,
                               cl_device_id* devices, cl_uint* count) {
    return api([&](Lock&) {
        const auto* platform = reinterpret_cast<Platform*>(handle);
        pass_on(platform->broken ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS);
        std::vector<Device*> own = machine().devices;
        std::erase_if(own, [&](const Device* device) { return device->platform != platform; });
        list(own, capacity, devices, count);
        pass_on(own.empty() ? CL_DEVICE_NOT_FOUND : CL_SUCCESS);
    });
}

/// False unless AMD's driver answers the question in a way of its own.
bool answer_as_amd(const Device& device, cl_device_info what, const Answer& answer) {
    const Gpu& gpu = device.gpu;
    std::array<cl_uchar, 24> topology{1};
    topology[21] = static_cast<cl_uchar>(gpu.pci_bus);
    const std::size_t free_kib = std::min(gpu.free_memory, gpu.memory) / 1024;
    switch (what) {
    case CL_DEVICE_VENDOR: answer.text("Advanced Micro Devices, Inc."); break;
    case CL_DEVICE_EXTENSIONS: answer.text("cl_amd_device_attribute_query"); break;
    case CL_DEVICE_HOST_UNIFIED_MEMORY: answer(static_cast<cl_bool>(gpu.is_apu)); break;
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: answer(std::min(gpu.largest_group, usual_group)); break;
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: answer(std::array<std::size_t, 3>{1024, 1024, 1024}); break;
    case topology_amd: answer(topology); break;
    case board_name_amd: answer.text(gpu.board); break;
    case free_memory_amd: answer(std::array{free_kib, free_kib}); break;
    default: return false;
    }
    return true;
}

cl_uint vendor_id_of(const Gpu& gpu) {
    constexpr std::array<cl_uint, 3> ids{0, 0x1002, 0x10DE};
    return gpu.vendor_id != 0 ? gpu.vendor_id : ids.at(static_cast<std::size_t>(gpu.vendor));
}

cl_int CL_API_CALL device_info(cl_device_id handle, cl_device_info what, std::size_t capacity,
                               void* value, std::size_t* size) {
    return api([&](Lock&) {
        const Device& device = *reinterpret_cast<Device*>(handle);
        const Gpu& gpu = device.gpu;
        const Answer answer{capacity, value, size};
        if (gpu.vendor == Vendor::amd && answer_as_amd(device, what, answer)) {
            return;
        }
        std::array<char, CL_UUID_SIZE_KHR> uuid{};
        gpu.uuid.copy(uuid.data(), uuid.size());
        switch (what) {
        case CL_DEVICE_NAME: answer.text(gpu.name); break;
        case CL_DEVICE_VENDOR: answer.text(gpu.platform); break;
        case CL_DEVICE_VENDOR_ID: answer(vendor_id_of(gpu)); break;
        case CL_DEVICE_VERSION: answer.text("OpenCL 1.2 Virtual"); break;
        case CL_DRIVER_VERSION: answer.text("99"); break;
        case CL_DEVICE_EXTENSIONS: answer.text("cl_khr_device_uuid cl_khr_pci_bus_info"); break;
        case CL_DEVICE_PLATFORM: answer(reinterpret_cast<std::uintptr_t>(device.platform)); break;
        case CL_DEVICE_TYPE:
            answer(gpu.is_cpu ? cl_device_type{CL_DEVICE_TYPE_CPU} : CL_DEVICE_TYPE_GPU);
            break;
        case CL_DEVICE_HOST_UNIFIED_MEMORY: answer(static_cast<cl_bool>(gpu.is_cpu)); break;
        case CL_DEVICE_IMAGE_SUPPORT: answer(static_cast<cl_bool>(gpu.has_images)); break;
        case CL_DEVICE_AVAILABLE: answer(static_cast<cl_bool>(gpu.available)); break;
        case CL_DEVICE_GLOBAL_MEM_SIZE:
        case CL_DEVICE_MAX_MEM_ALLOC_SIZE: answer(cl_ulong{gpu.memory}); break;
        case CL_DEVICE_MAX_WORK_GROUP_SIZE:
            answer(gpu.vendor == Vendor::nvidia ? 1024 : gpu.largest_group);
            break;
        case CL_DEVICE_UUID_KHR: answer(uuid); break;
        case CL_DEVICE_PCI_BUS_INFO_KHR:
            answer(std::array<cl_uint, 4>{gpu.pci_domain, gpu.pci_bus, 0, 0});
            break;
        default:
            pass_on(machine().next->clGetDeviceInfo(machine().real_device, what, capacity, value,
                                                    size));
        }
    });
}

cl_context CL_API_CALL create_context(const cl_context_properties* /*properties*/,
                                      cl_uint /*count*/, const cl_device_id* devices,
                                      void(CL_CALLBACK* /*notify*/)(const char*, const void*,
                                                                    std::size_t, void*),
                                      void* /*data*/, cl_int* error) {
    return creating<cl_context>(error, [&](Lock& lock) {
        const auto context = std::make_shared<Context>();
        context->device = reinterpret_cast<Device*>(devices[0]);
        meet_fault(lock, *context->device, nullptr, Stage::context);
        ++context->device->statistics.contexts;
        return publish(context);
    });
}

cl_int CL_API_CALL context_info(cl_context context, cl_context_info what, std::size_t capacity,
                                void* value, std::size_t* size) {
    return api([&](Lock&) {
        pass_on(what == CL_CONTEXT_DEVICES ? CL_SUCCESS : CL_INVALID_VALUE);
        Answer{capacity, value,
               size}(reinterpret_cast<std::uintptr_t>(find<Context>(context)->device));
    });
}

cl_mem CL_API_CALL create_buffer(cl_context context, cl_mem_flags flags, std::size_t size,
                                 void* host, cl_int* error) {
    return creating<cl_mem>(error, [&](Lock&) {
        const auto memory = make_child<Memory>(find<Context>(context));
        Device& device = *memory->context->device;
        const bool in_host_pages = device.gpu.is_apu && (flags & CL_MEM_USE_HOST_PTR) != 0;
        pass_on(size == 0 || (size > device.gpu.memory && !in_host_pages) ? CL_INVALID_BUFFER_SIZE
                                                                          : CL_SUCCESS);
        memory->size = size;
        memory->pinned = (flags & CL_MEM_ALLOC_HOST_PTR) != 0 ||
                         ((flags & CL_MEM_USE_HOST_PTR) != 0 && !device.gpu.is_cpu);
        if (device.gpu.shortage == Shortage::at_creation && !make_resident(*memory)) {
            throw Error{CL_MEM_OBJECT_ALLOCATION_FAILURE};
        }
        memory->owns_data = (flags & CL_MEM_USE_HOST_PTR) == 0;
        memory->data =
            static_cast<std::byte*>(memory->owns_data ? ::operator new(size, page) : host);
        if (memory->owns_data) {
            // Zeros would hide a missing upload.
            constexpr int stale = 0xCD;
            std::memset(memory->data, stale, size);
        }
        if ((flags & CL_MEM_COPY_HOST_PTR) != 0) {
            std::memcpy(memory->data, host, size);
        }
        const std::scoped_lock accounts(machine().accounts);
        ++device.statistics.buffers_created;
        if (memory->pinned) {
            machine().pinned[memory->data] = memory.get();
        }
        return publish(memory);
    });
}

cl_int CL_API_CALL memory_info(cl_mem handle, cl_mem_info what, std::size_t capacity, void* value,
                               std::size_t* size) {
    return api([&](Lock&) {
        const auto memory = find<Memory>(handle);
        const Answer answer{capacity, value, size};
        switch (what) {
        case CL_MEM_TYPE: answer(cl_mem_object_type{CL_MEM_OBJECT_BUFFER}); break;
        case CL_MEM_FLAGS: answer(cl_mem_flags{CL_MEM_READ_WRITE}); break;
        case CL_MEM_SIZE: answer(memory->size); break;
        case CL_MEM_CONTEXT: answer(handle_of(memory->context.get())); break;
        case CL_MEM_ASSOCIATED_MEMOBJECT: answer(handle_of(nullptr)); break;
        default: throw Error{CL_INVALID_VALUE};
        }
    });
}

void* CL_API_CALL map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool /*blocking*/,
                             cl_map_flags /*flags*/, std::size_t offset, std::size_t /*size*/,
                             cl_uint /*waits*/, const cl_event* /*list*/, cl_event* /*event*/,
                             cl_int* error) {
    return creating<void*>(error, [&](Lock&) {
        find<Queue>(queue);
        const auto memory = find<Memory>(buffer);
        memory->mapped = true;
        return memory->data + offset;
    });
}

cl_int CL_API_CALL unmap(cl_command_queue /*queue*/, cl_mem buffer, void* /*pointer*/,
                         cl_uint /*waits*/, const cl_event* /*list*/, cl_event* /*event*/) {
    return api([&](Lock&) { find<Memory>(buffer)->mapped = false; });
}

cl_int CL_API_CALL keep_device(cl_device_id /*device*/) {
    return CL_SUCCESS;
}

} // namespace

bool make_resident(Memory& memory) {
    Device& device = *memory.context->device;
    const std::scoped_lock accounts(machine().accounts);
    if (memory.resident || memory.pinned) {
        return true;
    }
    if (device.allocated + memory.size > std::min(device.gpu.free_memory, device.gpu.memory)) {
        if (device.gpu.vendor != Vendor::amd) {
            return false;
        }
        ++device.statistics.spills;
    }
    memory.resident = true;
    device.allocated += memory.size;
    device.statistics.peak_memory = std::max(device.statistics.peak_memory, device.allocated);
    return true;
}

Memory::~Memory() {
    if (real != nullptr) {
        const std::scoped_lock lock(machine().real_mutex);
        machine().next->clReleaseMemObject(real);
    }
    const std::scoped_lock accounts(machine().accounts);
    context->device->allocated -= resident ? size : 0;
    if (pinned) {
        machine().pinned.erase(data);
    }
    if (owns_data) {
        ::operator delete(data, page);
    }
}

void add_platform_calls(cl_icd_dispatch& table) {
    table.clGetPlatformIDs = get_platforms;
    table.clGetPlatformInfo = platform_info;
    table.clGetDeviceIDs = get_devices;
    table.clGetDeviceInfo = device_info;
    table.clRetainDevice = keep_device;
    table.clReleaseDevice = keep_device;
    table.clCreateContext = create_context;
    table.clGetContextInfo = context_info;
    table.clCreateBuffer = create_buffer;
    table.clGetMemObjectInfo = memory_info;
    table.clEnqueueMapBuffer = map_buffer;
    table.clEnqueueUnmapMemObject = unmap;
}

} // namespace vgpu
