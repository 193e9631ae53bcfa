#include "device/execution/launch.hpp"

#include "device/build/prelude.hpp"
#include "device/driver/quirks.hpp"
#include "support/text.hpp"
#include "work/geometry.hpp"
#include "work/merging.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace clsched::device {
namespace {

using work::Binding;

std::optional<std::string> check_group(const work::Step& step, const BuiltKernel& kernel,
                                       const DeviceProperties& device) {
    const work::Sizes& group = step.group;
    // NVIDIA says 256 for every kernel, and then runs larger groups if their registers fit. ROCm
    // says 256 for the device, and runs what a kernel's attributes ask for. So only a size past
    // both limits is refused here, and the launch decides the rest.
    const bool kernel_decides =
        kernel.signature->required_group[0] != 0 || quirks::understates_largest_group(device);
    const std::uint64_t largest =
        std::max(device.largest_group, kernel_decides ? kernel.signature->largest_group : 0);
    const std::uint64_t items = group[0] * group[1] * group[2];
    const bool sides_fit = std::ranges::equal(group, device.largest_group_sides, std::less_equal{});
    if (items > largest || !sides_fit) {
        return fmt::format(
            "a work-group of {} x {} x {} is past the device's limit of {} items, and "
            "of {} along each side; use a smaller local size{}",
            group[0], group[1], group[2], largest, fmt::join(device.largest_group_sides, " x "),
            quirks::understates_largest_group(device) && sides_fit &&
                    items <= device.largest_group_sides[0]
                ? ", or give the kernel that reqd_work_group_size"
                : "");
    }
    std::uint64_t local = kernel.local_bytes;
    for (const Binding& binding : step.bindings) {
        local += binding.kind == Binding::Kind::local ? binding.size : 0;
    }
    if (local > device.local_bytes) {
        return fmt::format("it needs {} of local memory and the device has {}; ask for less",
                           describe_bytes(local), describe_bytes(device.local_bytes));
    }
    return std::nullopt;
}

} // namespace

std::optional<Refusal> check_limits(const work::BoundTask& task, std::size_t step,
                                    const BuiltKernel& kernel, const DeviceProperties& device,
                                    ImageSupport& images) {
    const work::Step& own = task.steps[step];
    if (own.is_library) {
        return std::nullopt;
    }
    const auto refuse = [&](const std::string& reason) {
        return Refusal{errc::invalid_argument,
                       fmt::format("kernel '{}': {}", own.signature->name, reason)};
    };
    if (own.signature != kernel.signature &&
        !own.signature->interchangeable_with(*kernel.signature)) {
        return refuse("its parameters or its reqd_work_group_size differ here from another "
                      "device's; make them the same on all, or filter the devices");
    }
    if (own.is_inferred && kernel.signature->defies_analysis) {
        return refuse("the driver defines a macro that the program tests, so what was found about "
                      "its arrays may not hold here; define that macro in the build options too");
    }
    const work::Grid& grid = task.grid_of(own);
    if (device.address_bits < 64 &&
        grid.size.at(grid.split_axis) + std::ranges::max(grid.offset) > UINT32_MAX) {
        return refuse("the range is too long for a device with 32-bit indices; split the job");
    }
    if (const auto reason = check_group(own, kernel, device)) {
        return refuse(*reason);
    }
    for (std::size_t i = 0; i < own.bindings.size(); ++i) {
        if (own.bindings[i].kind == Binding::Kind::image) {
            if (const auto why = images.obstacle_to(task.images[own.bindings[i].index].image)) {
                return Refusal{errc::invalid_argument, task.describe({step, i}) + ": " + *why};
            }
        }
        if (own.signature->parameters[i].space == work::Space::constant &&
            task.arrays[own.bindings[i].index].bytes() > device.constant_bytes) {
            return Refusal{errc::invalid_argument,
                           fmt::format("{}: it is {} and the device's constant memory is {}; make "
                                       "the pointer global const",
                                       task.describe({step, i}),
                                       describe_bytes(task.arrays[own.bindings[i].index].bytes()),
                                       describe_bytes(device.constant_bytes))};
        }
    }
    return std::nullopt;
}

std::optional<Refusal> as_refusal(const DriverError& error, const work::BoundTask& task) {
    switch (error.code) {
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
    case CL_INVALID_GLOBAL_WORK_SIZE:
    case CL_INVALID_ARG_SIZE:
    case CL_INVALID_ARG_VALUE:
    case CL_INVALID_SAMPLER:
        return Refusal{errc::invalid_argument, nofail::text([&] {
                           return fmt::format(
                               "kernel '{}': {}; check its local size and its arguments",
                               task.steps.front().signature->name, error.what());
                       })};
    default: return std::nullopt;
    }
}

void set_arguments(const work::BoundTask& task, const work::Step& step, cl_kernel kernel,
                   const Places& places, ImageSupport& images, const Additions& additions) {
    cl_uint position = 0;
    const auto set = [&](std::size_t size, const void* value) {
        check(clSetKernelArg(kernel, position++, size, value), "clSetKernelArg");
    };
    const auto set_memory = [&](cl_mem memory) {
        set(sizeof(cl_mem), static_cast<const void*>(&memory));
    };
    for (const Binding& binding : step.bindings) {
        if (binding.kind == Binding::Kind::array) {
            set_memory(places.memory_of(places.of_array(binding.index).slot));
        } else if (binding.kind == Binding::Kind::image) {
            set_memory(places.of_image(binding.index).memory.get());
        } else if (binding.kind == Binding::Kind::sampler) {
            cl_sampler sampler = images.sampler(task.samplers[binding.index]);
            set(sizeof(cl_sampler), static_cast<const void*>(&sampler));
        } else {
            set(binding.size,
                binding.kind == Binding::Kind::value ? &task.values[binding.index] : nullptr);
        }
    }
    if (!additions.offsets.empty()) {
        set(additions.offsets.size_bytes(), additions.offsets.data());
    }
    for (cl_mem memory : {additions.table, additions.launch_counter}) {
        if (memory != nullptr) {
            set_memory(memory);
        }
    }
}

Owned<cl_event> enqueue_change_search(cl_command_queue queue, cl_kernel finder,
                                      const Places& places, const CountedResult& result,
                                      cl_mem launch_counter) {
    const auto words =
        static_cast<cl_uint>(places.layout.slots[result.before].bytes / work::changed_word);
    cl_uint position = 0;
    const auto set = [&](const auto& value) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle's size is meant.
        check(clSetKernelArg(finder, position++, sizeof(value), static_cast<const void*>(&value)),
              "clSetKernelArg");
    };
    set(places.memory_of(places.of_array(result.array).slot));
    set(places.memory_of(result.before));
    set(places.memory_of(result.counter.slot));
    set(words);
    if (launch_counter != nullptr) {
        set(launch_counter);
    }
    // So that the driver can choose a good work-group.
    constexpr std::uint64_t round = 1024;
    return enqueue_launch(queue, finder, {.size = {round_up(words, round), 1, 1}, .dimensions = 1},
                          nullptr, true);
}

Launch next_launch(const work::BoundTask& task, const work::Step& step, work::Interval& indices) {
    const work::Grid& grid = task.grid_of(step);
    Launch launch{launch_offset(grid, indices.begin)};
    std::ranges::copy(grid.size, launch.size.begin());
    std::ranges::copy(step.group, launch.group.begin());
    const std::uint64_t group = std::max<std::uint64_t>(step.group.at(grid.split_axis), 1);
    std::uint64_t length = std::min(indices.size(), work::longest_launch) / group * group;
    if (length == 0) {
        // Only a kernel that cannot see its work-groups is left with a tail.
        length = indices.size();
        launch.group = {1, 1, 1};
    }
    launch.size.at(grid.split_axis) = length;
    indices.begin += length;
    return launch;
}

std::optional<Launch> original_launch(const work::BoundTask& task, const work::Step& step,
                                      work::Interval indices) {
    const work::Grid& grid = task.grid_of(step);
    if (indices != grid.all() || grid.offset != work::Sizes{}) {
        return std::nullopt;
    }
    Launch launch = next_launch(task, step, indices);
    launch.offset = {};
    launch.dimensions = grid.dimensions;
    return indices.empty() ? std::optional(launch) : std::nullopt;
}

Launch fused_launch(const work::BoundTask& task, const BuiltKernel& kernel, std::size_t count) {
    work::Interval indices = task.all();
    Launch launch = next_launch(task, task.steps.front(), indices);
    // A driver's own choice of work-group could take in several tasks.
    if (launch.group[0] == 0) {
        std::ranges::copy(work::group_that_divides(task, kernel.signature->largest_group),
                          launch.group.begin());
    }
    launch.size[2] = count;
    return launch;
}

Owned<cl_event> enqueue_launch(cl_command_queue queue, cl_kernel kernel, const Launch& launch,
                               cl_event after, bool with_event) {
    const auto call = [&](cl_uint count, const cl_event* waits, cl_event* event) {
        return clEnqueueNDRangeKernel(queue, kernel, launch.dimensions, launch.offset.data(),
                                      launch.size.data(),
                                      launch.group[0] == 0 ? nullptr : launch.group.data(), count,
                                      waits, with_event ? event : nullptr);
    };
    return enqueue("clEnqueueNDRangeKernel", call, after);
}

} // namespace clsched::device
