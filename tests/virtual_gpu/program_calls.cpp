// Programs and kernels. Each text is built on PoCL once, and then shared by every virtual device.

#include "machine.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace vgpu {
namespace {

struct Built {
    cl_program program = nullptr;
    cl_int result = CL_SUCCESS;
};

/// A vendor's device does not admit that it compiles on PoCL, so it must make up for PoCL's guess
/// that offsets are small. The upper half of the first offset numbers a last, smaller work-group.
constexpr const char* vendor_prelude = R"(
size_t vgpu_offset(uint d) { volatile size_t hidden = get_global_offset(d); return hidden; }
size_t vgpu_skipped(uint d) { return d == 0 ? vgpu_offset(0) >> 32 : 0; }
size_t vgpu_group_id(uint d) { return get_group_id(d) + vgpu_skipped(d); }
#define get_global_offset(d) (vgpu_offset(d) & 0xffffffff)
#if __OPENCL_C_VERSION__ >= 200
#define get_group_id(d) vgpu_group_id(d)
#define get_enqueued_local_size(d) (vgpu_skipped(d) > 0 ? 256 : get_local_size(d))
#endif
#line 1
)";

/// Takes out the options that NVIDIA's driver alone accepts, and says whether there were any.
bool drop_nvidia_options(std::string& options) {
    const std::size_t length = options.size();
    for (std::size_t at = 0; (at = options.find("-cl-nv-", at)) != std::string::npos;) {
        options.erase(at, options.find(' ', at) - at);
    }
    return options.size() < length;
}

cl_program CL_API_CALL create_program(cl_context context, cl_uint count, const char** texts,
                                      const std::size_t* lengths, cl_int* error) {
    return creating<cl_program>(error, [&](Lock&) {
        const auto program = make_child<Program>(find<Context>(context));
        for (cl_uint i = 0; i < count; ++i) {
            program->source +=
                lengths == nullptr ? texts[i] : std::string_view(texts[i], lengths[i]);
        }
        return publish(program);
    });
}

cl_int CL_API_CALL build(cl_program handle, cl_uint /*count*/, const cl_device_id* /*devices*/,
                         const char* given, void(CL_CALLBACK* /*notify*/)(cl_program, void*),
                         void* /*data*/) {
    return api([&](Lock& lock) {
        const auto program = find<Program>(handle);
        Device& device = *program->context->device;
        ++device.statistics.builds;
        meet_fault(lock, device, program->context.get(), Stage::build);
        lock.unlock();
        sleep_until(now() + device.gpu.build_delay);
        lock.lock();
        const Vendor vendor = device.gpu.vendor;
        std::string options = device.gpu.build_options + ' ' + (given == nullptr ? "" : given);
        if (drop_nvidia_options(options) && vendor != Vendor::nvidia) {
            throw Error{vendor == Vendor::amd ? CL_INVALID_COMPILER_OPTIONS
                                              : CL_INVALID_BUILD_OPTIONS};
        }
        program->allows_uneven_groups = options.find("-cl-std=CL2") != std::string::npos;
        const std::string source = (vendor == Vendor::none ? "" : vendor_prelude) + program->source;
        const Built built = on_pocl(lock, [&](const cl_icd_dispatch& pocl) {
            static auto* const cache = new std::map<std::pair<std::string, std::string>, Built>;
            Built& entry = (*cache)[{source, options}];
            // From 4.0 on, PoCL has the features of OpenCL C 2.0 only under the name 3.0.
            for (const std::string& own :
                 {options, boost::replace_all_copy(options, "-cl-std=CL2.0", "-cl-std=CL3.0")}) {
                if (entry.program == nullptr || entry.result != CL_SUCCESS) {
                    const char* text = source.c_str();
                    entry.program = pocl.clCreateProgramWithSource(machine().real_context, 1, &text,
                                                                   nullptr, nullptr);
                    entry.result = pocl.clBuildProgram(entry.program, 0, nullptr, own.c_str(),
                                                       nullptr, nullptr);
                }
                if (!program->allows_uneven_groups) {
                    break;
                }
            }
            return entry;
        });
        program->real = built.program;
        pass_on(built.result);
    });
}

cl_int CL_API_CALL program_info(cl_program program, cl_program_info what, std::size_t capacity,
                                void* value, std::size_t* size) {
    return api([&](Lock&) {
        pass_on(what == CL_PROGRAM_DEVICES ? CL_SUCCESS : CL_INVALID_VALUE);
        Answer{capacity, value,
               size}(reinterpret_cast<std::uintptr_t>(find<Program>(program)->context->device));
    });
}

cl_int CL_API_CALL build_info(cl_program program, cl_device_id /*device*/,
                              cl_program_build_info what, std::size_t capacity, void* value,
                              std::size_t* size) {
    return api([&](Lock& lock) {
        cl_program real = find<Program>(program)->real;
        if (real == nullptr) {
            Answer{capacity, value, size}.text("an option is unknown");
            return;
        }
        pass_on(on_pocl(lock, [&](const cl_icd_dispatch& pocl) {
            return pocl.clGetProgramBuildInfo(real, machine().real_device, what, capacity, value,
                                              size);
        }));
    });
}

/// PoCL's kernels of a program, by name. They are made once, and get all their arguments anew for
/// each launch.
const std::map<std::string, cl_kernel>& kernels_of(Lock& lock, cl_program program) {
    return *on_pocl(lock, [&](const cl_icd_dispatch& pocl) {
        static auto* const cache = new std::map<cl_program, std::map<std::string, cl_kernel>>;
        const auto [entry, is_new] = cache->try_emplace(program);
        cl_uint count = 0;
        if (is_new && pocl.clCreateKernelsInProgram(program, 0, nullptr, &count) == CL_SUCCESS) {
            std::vector<cl_kernel> kernels(count);
            pocl.clCreateKernelsInProgram(program, count, kernels.data(), nullptr);
            for (cl_kernel kernel : kernels) {
                std::array<char, 256> name{};
                pocl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(),
                                     nullptr);
                entry->second.emplace(name.data(), kernel);
            }
        }
        return &entry->second;
    });
}

void* wrap(const Program& program, cl_kernel real) {
    const auto kernel = make_child<Kernel>(program.context);
    kernel->real = real;
    cl_uint count = 0;
    machine().next->clGetKernelInfo(real, CL_KERNEL_NUM_ARGS, sizeof(count), &count, nullptr);
    kernel->arguments.resize(count);
    std::array<char, 32> name{};
    machine().next->clGetKernelInfo(real, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(),
                                    nullptr);
    kernel->finds_changes = std::string_view(name.data()) == "clsched_find_changes";
    kernel->allows_uneven_groups = program.allows_uneven_groups;
    std::array<std::size_t, 3> group{};
    machine().next->clGetKernelWorkGroupInfo(real, machine().real_device,
                                             CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof(group),
                                             group.data(), nullptr);
    kernel->required_items = group[0] * group[1] * group[2];
    return publish(kernel);
}

cl_kernel CL_API_CALL create_kernel(cl_program handle, const char* name, cl_int* error) {
    return creating<cl_kernel>(error, [&](Lock& lock) {
        const auto program = find<Program>(handle);
        const auto& kernels = kernels_of(lock, program->real);
        pass_on(kernels.contains(name) ? CL_SUCCESS : CL_INVALID_KERNEL_NAME);
        return wrap(*program, kernels.at(name));
    });
}

cl_int CL_API_CALL create_kernels(cl_program handle, cl_uint /*capacity*/, cl_kernel* created,
                                  cl_uint* count) {
    return api([&](Lock& lock) {
        const auto program = find<Program>(handle);
        const auto& kernels = kernels_of(lock, program->real);
        for (const auto& [name, real] : kernels) {
            if (created != nullptr) {
                *created++ = static_cast<cl_kernel>(wrap(*program, real));
            }
        }
        if (count != nullptr) {
            *count = static_cast<cl_uint>(kernels.size());
        }
    });
}

cl_int CL_API_CALL kernel_info(cl_kernel kernel, cl_kernel_info what, std::size_t capacity,
                               void* value, std::size_t* size) {
    return api([&](Lock&) {
        pass_on(machine().next->clGetKernelInfo(find<Kernel>(kernel)->real, what, capacity, value,
                                                size));
    });
}

cl_int CL_API_CALL argument_info(cl_kernel kernel, cl_uint position, cl_kernel_arg_info what,
                                 std::size_t capacity, void* value, std::size_t* size) {
    return api([&](Lock&) {
        pass_on(machine().next->clGetKernelArgInfo(find<Kernel>(kernel)->real, position, what,
                                                   capacity, value, size));
    });
}

cl_int CL_API_CALL group_info(cl_kernel kernel, cl_device_id /*device*/,
                              cl_kernel_work_group_info what, std::size_t capacity, void* value,
                              std::size_t* size) {
    return api([&](Lock& lock) {
        const auto own = find<Kernel>(kernel);
        const Gpu& gpu = own->context->device->gpu;
        if (what == CL_KERNEL_WORK_GROUP_SIZE) {
            const std::size_t claimed = gpu.vendor == Vendor::amd
                                            ? std::max(usual_group, own->required_items)
                                            : usual_group;
            Answer{capacity, value, size}(
                std::min(gpu.largest_group, gpu.vendor == Vendor::none ? SIZE_MAX : claimed));
            return;
        }
        cl_kernel real = own->real;
        pass_on(on_pocl(lock, [&](const cl_icd_dispatch& pocl) {
            return pocl.clGetKernelWorkGroupInfo(real, machine().real_device, what, capacity, value,
                                                 size);
        }));
    });
}

cl_int CL_API_CALL set_argument(cl_kernel handle, cl_uint position, std::size_t size,
                                const void* value) {
    return api([&](Lock&) {
        const auto kernel = find<Kernel>(handle);
        pass_on(position < kernel->arguments.size() ? CL_SUCCESS : CL_INVALID_ARG_INDEX);
        Kernel::Argument& argument = kernel->arguments[position] = {};
        argument.size = size;
        if (value == nullptr) {
            return;
        }
        argument.bytes.assign(static_cast<const char*>(value), size);
        void* pointer = nullptr;
        argument.bytes.copy(reinterpret_cast<char*>(&pointer), size == sizeof(pointer) ? size : 0);
        const auto object = machine().objects.find(pointer);
        if (object != machine().objects.end()) {
            argument.sampler = std::dynamic_pointer_cast<Sampler>(object->second.object);
        }
        if (object != machine().objects.end() && !argument.sampler) {
            argument.memory = find<Memory>(pointer);
            argument.is_memory = true;
        }
    });
}

} // namespace

void add_program_calls(cl_icd_dispatch& table) {
    table.clCreateProgramWithSource = create_program;
    table.clBuildProgram = build;
    table.clGetProgramInfo = program_info;
    table.clGetProgramBuildInfo = build_info;
    table.clCreateKernel = create_kernel;
    table.clCreateKernelsInProgram = create_kernels;
    table.clGetKernelInfo = kernel_info;
    table.clGetKernelArgInfo = argument_info;
    table.clGetKernelWorkGroupInfo = group_info;
    table.clSetKernelArg = set_argument;
}

} // namespace vgpu
