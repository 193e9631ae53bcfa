// Queues, commands and events, as the application sees them.

#include "machine.hpp"

#include <algorithm>
#include <span>

namespace vgpu {
namespace {

void flush_queue_of(const Event& event) {
    const auto found = machine().objects.find(static_cast<const Object*>(event.queue));
    if (event.flushed_at == unlimited && found != machine().objects.end()) {
        std::dynamic_pointer_cast<Queue>(found->second.object)->flush();
    }
}

void check_memories(const Queue& queue, Command& command) {
    for (const std::shared_ptr<Memory>& memory : command.memories) {
        if (memory->context != queue.context) {
            violate("a buffer of another context", CL_INVALID_CONTEXT);
        }
        if (!make_resident(*memory)) {
            const bool later = queue.context->device->gpu.shortage == Shortage::in_the_event;
            pass_on(later ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE);
            command.fault = Fault{.error = CL_MEM_OBJECT_ALLOCATION_FAILURE};
        }
    }
}

cl_int CL_API_CALL marker(cl_command_queue queue, cl_uint count, const cl_event* waits,
                          cl_event* event) {
    return api([&](Lock& lock) {
        Command command;
        command.action = [](bool /*spoil*/) {};
        add(lock, *find<Queue>(queue), std::move(command), {count, waits, event}, false);
    });
}

struct Launch {
    cl_kernel kernel = nullptr;
    std::vector<Kernel::Argument> arguments;
    std::array<std::size_t, 3> offset{};
    std::array<std::size_t, 3> size{1, 1, 1};
    std::optional<std::array<std::size_t, 3>> group;
    /// The items of a last, smaller work-group, which `size` leaves out.
    std::size_t tail = 0;

    void operator()(bool spoil) const {
        const cl_icd_dispatch& pocl = *machine().next;
        const std::scoped_lock real(machine().real_mutex);
        cl_uint position = 0;
        for (const Kernel::Argument& argument : arguments) {
            const void* value = argument.bytes.empty() ? nullptr : argument.bytes.data();
            if (const std::shared_ptr<Memory> memory = argument.memory.lock()) {
                real_memory(*memory);
                // Not the host's memory, which a kernel may only have been reading.
                if (spoil && memory->owns_data) {
                    const std::scoped_lock own(memory->contents);
                    std::memset(memory->data, noise, memory->size);
                }
                value = static_cast<const void*>(&memory->real);
            } else if (argument.sampler) {
                value = static_cast<const void*>(&argument.sampler->real);
            }
            pocl.clSetKernelArg(kernel, position++, argument.size, value);
        }
        if (!spoil) {
            pocl.clEnqueueNDRangeKernel(machine().real_queue, kernel, 3, offset.data(), size.data(),
                                        group ? group->data() : nullptr, 0, nullptr, nullptr);
            if (tail > 0) {
                // PoCL has no such groups, so it runs alone, and `vendor_prelude` gives it its
                // place.
                const std::array<std::size_t, 3> start{offset[0] | (size[0] / usual_group << 32U),
                                                       offset[1], offset[2]};
                const std::array<std::size_t, 3> items{tail, 1, 1};
                pocl.clEnqueueNDRangeKernel(machine().real_queue, kernel, 3, start.data(),
                                            items.data(), items.data(), 0, nullptr, nullptr);
            }
            pocl.clFinish(machine().real_queue);
        }
    }
};

cl_int check_group(const Gpu& gpu, const Kernel& kernel, std::size_t items) {
    if (gpu.vendor == Vendor::amd && items > std::max(usual_group, kernel.required_items)) {
        return CL_INVALID_WORK_GROUP_SIZE;
    }
    const cl_int refusal =
        gpu.vendor == Vendor::nvidia ? CL_OUT_OF_RESOURCES : CL_INVALID_WORK_GROUP_SIZE;
    return items > gpu.largest_group ? refusal : CL_SUCCESS;
}

/// ROCm would rather leave a smaller group than use a size that does not fill its wavefronts.
void choose_uneven_groups(Launch& launch, Device& device) {
    constexpr std::size_t wavefront = 32;
    if (launch.size[0] > usual_group && launch.size[0] % wavefront != 0 &&
        launch.size[1] * launch.size[2] == 1) {
        launch.group = {usual_group, 1, 1};
        launch.tail = launch.size[0] % usual_group;
        launch.size[0] -= launch.tail;
        ++device.statistics.uneven_launches;
    }
}

cl_int CL_API_CALL launch(cl_command_queue handle, cl_kernel kernel_handle, cl_uint dimensions,
                          const std::size_t* offset, const std::size_t* size,
                          const std::size_t* group, cl_uint count, const cl_event* waits,
                          cl_event* event) {
    return api([&](Lock& lock) {
        const auto queue = find<Queue>(handle);
        const auto kernel = find<Kernel>(kernel_handle);
        Device& device = *queue->context->device;
        Launch launch{kernel->real, kernel->arguments, {}, {1, 1, 1}, {}, 0};
        std::copy_n(size, dimensions, launch.size.begin());
        // Like NVIDIA's driver, it drops an offset's upper half in silence.
        for (cl_uint d = 0; offset != nullptr && d < dimensions; ++d) {
            launch.offset.at(d) = static_cast<std::uint32_t>(offset[d]);
        }
        if (group != nullptr) {
            auto& sides = launch.group.emplace(std::array<std::size_t, 3>{1, 1, 1});
            std::copy_n(group, dimensions, sides.begin());
            const bool divides =
                std::ranges::equal(launch.size, sides, [](auto a, auto b) { return a % b == 0; });
            pass_on(divides ? check_group(device.gpu, *kernel, sides[0] * sides[1] * sides[2])
                            : CL_INVALID_WORK_GROUP_SIZE);
        } else if (device.gpu.vendor == Vendor::amd && kernel->allows_uneven_groups) {
            choose_uneven_groups(launch, device);
        }
        Command command;
        for (const Kernel::Argument& argument : launch.arguments) {
            if (argument.size == 0 || (argument.is_memory && argument.memory.expired())) {
                violate("a kernel argument that is unset or released", CL_INVALID_KERNEL_ARGS);
            }
            if (argument.is_memory) {
                command.memories.push_back(argument.memory.lock());
            }
        }
        const auto items = static_cast<double>(launch.size[0] * launch.size[1] * launch.size[2]);
        command.stage = Stage::kernel;
        command.amount =
            device.gpu.cost ? device.gpu.cost(static_cast<double>(launch.offset[0]), items) : items;
        if (kernel->finds_changes) {
            command.amount = 0;
            command.device_bytes = 16 * items;
        }
        command.fault = meet_fault(lock, device, queue->context.get(), Stage::kernel,
                                   launch.offset[0], launch.size[0]);
        command.action = std::move(launch);
        ++device.statistics.kernels;
        device.statistics.kernels_from_caller +=
            std::this_thread::get_id() == machine().caller ? 1 : 0;
        add(lock, *queue, std::move(command), {count, waits, event}, false);
    });
}

cl_command_queue CL_API_CALL create_queue(cl_context context, cl_device_id /*device*/,
                                          cl_command_queue_properties properties, cl_int* error) {
    return creating<cl_command_queue>(error, [&](Lock& lock) {
        const auto owner = find<Context>(context);
        meet_fault(lock, *owner->device, nullptr, Stage::queue);
        const auto queue = make_child<Queue>(owner);
        queue->profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
        queue->context->device->statistics.profiling_queues += queue->profiling ? 1 : 0;
        return publish(queue);
    });
}

cl_int CL_API_CALL flush(cl_command_queue queue) {
    return api([&](Lock& lock) {
        const auto own = find<Queue>(queue);
        meet_fault(lock, *own->context->device, nullptr, Stage::flush);
        own->flush();
    });
}

cl_int CL_API_CALL finish(cl_command_queue handle) {
    return api([&](Lock& lock) {
        const auto queue = find<Queue>(handle);
        queue->flush();
        if (const std::shared_ptr<Event> last = queue->last) {
            wait_for(lock, *last);
        }
    });
}

cl_int CL_API_CALL wait_for_events(cl_uint count, const cl_event* events) {
    return api([&](Lock& lock) {
        for (cl_event handle : std::span(events, count)) {
            const auto event = find<Event>(handle);
            flush_queue_of(*event);
            wait_for(lock, *event);
            pass_on(event->status < 0 ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS);
        }
    });
}

bool is_unset(const std::weak_ptr<Event>& gate) {
    const std::shared_ptr<Event> own = gate.lock();
    return own && own->status > CL_COMPLETE;
}

cl_int CL_API_CALL event_info(cl_event handle, cl_event_info what, std::size_t capacity,
                              void* value, std::size_t* size) {
    return api([&](Lock&) {
        const auto event = find<Event>(handle);
        const Answer answer{capacity, value, size};
        const bool is_held = event->queue != nullptr &&
                             event->context->device->gpu.vendor == Vendor::nvidia &&
                             std::ranges::any_of(event->gates, is_unset);
        switch (what) {
        case CL_EVENT_COMMAND_EXECUTION_STATUS: answer(is_held ? CL_QUEUED : event->status); break;
        case CL_EVENT_CONTEXT: answer(handle_of(event->context.get())); break;
        case CL_EVENT_COMMAND_TYPE:
            answer(event->queue == nullptr ? CL_COMMAND_USER : CL_COMMAND_NDRANGE_KERNEL);
            break;
        case CL_EVENT_COMMAND_QUEUE: answer(handle_of(event->queue)); break;
        default: throw Error{CL_INVALID_VALUE};
        }
    });
}

cl_event CL_API_CALL create_user_event(cl_context context, cl_int* error) {
    return creating<cl_event>(error, [&](Lock&) {
        const auto event = make_child<Event>(find<Context>(context));
        event->status = CL_SUBMITTED;
        event->flushed_at = now();
        event->gates = {event};
        return publish(event);
    });
}

cl_int CL_API_CALL set_user_event(cl_event handle, cl_int status) {
    return api([&](Lock&) {
        // Even in a dead context, whose queues' threads would otherwise wait for ever.
        const auto event = std::dynamic_pointer_cast<Event>(find<Object>(handle));
        event->status = status;
        event->ended_at = now();
        if (status < 0) {
            event->failure = Fault{.error = status};
        }
        event->context->device->changed.notify_all();
    });
}

cl_int CL_API_CALL profile(cl_event handle, cl_profiling_info what, std::size_t capacity,
                           void* value, std::size_t* size) {
    return api([&](Lock&) {
        const auto event = find<Event>(handle);
        Device& device = *event->context->device;
        if (!event->profiled || event->status != CL_COMPLETE) {
            violate("a timestamp that is not available", CL_PROFILING_INFO_NOT_AVAILABLE);
        }
        const double ran = what == CL_PROFILING_COMMAND_START ? event->started_at : event->ended_at;
        // Each device has a clock of its own, far from the host's.
        const cl_ulong epoch = (device.index + 1) * 1'000'000'000'000'000'000;
        cl_ulong stamp =
            epoch + static_cast<cl_ulong>(
                        1e9 * (what == CL_PROFILING_COMMAND_QUEUED ? event->queued_at : ran));
        const std::size_t period = device.gpu.bad_stamps;
        if (period > 0 && event->number % period == 0 && what == CL_PROFILING_COMMAND_START) {
            stamp = ++device.statistics.bad_stamps % 2 == 0 ? 0 : stamp + 1'000'000'000;
        }
        Answer{capacity, value, size}(stamp);
    });
}

cl_int CL_API_CALL set_callback(cl_event handle, cl_int /*when*/,
                                void(CL_CALLBACK* function)(cl_event, cl_int, void*), void* data) {
    return api([&](Lock& lock) {
        const auto event = find<Event>(handle);
        Device& device = *event->context->device;
        ++device.statistics.callbacks_set;
        if (device.gpu.callbacks == Callbacks::in_the_call) {
            flush_queue_of(*event);
            wait_for(lock, *event);
        }
        if (event->status > CL_COMPLETE) {
            event->callbacks.push_back({function, data});
            return;
        }
        lock.unlock();
        // As in PoCL, ROCm and Mesa, one that is set too late hears of success whatever happened.
        run_callback(event, {function, data}, CL_COMPLETE);
        lock.lock();
    });
}

} // namespace

void add(Lock& lock, Queue& queue, Command command, const Ordering& ordering, bool blocking) {
    command.wakes = machine().wakes;
    const double delay = queue.context->device->gpu.enqueue_delay;
    if (delay > 0) {
        lock.unlock();
        sleep_until(now() + delay);
        lock.lock();
    }
    check_memories(queue, command);
    for (cl_event handle : std::span(ordering.waits, ordering.count)) {
        const auto event = command.waits.emplace_back(find<Event>(handle));
        if (event->context != queue.context) {
            violate("a wait for an event of another context", CL_INVALID_CONTEXT);
        }
        if (event->queue != &queue && event->flushed_at == unlimited) {
            violate("a wait for another queue's event that was not flushed",
                    CL_INVALID_EVENT_WAIT_LIST);
        }
    }
    const auto event = command.event = make_child<Event>(queue.context);
    event->queue = &queue;
    event->profiled = queue.profiling;
    event->number = ++queue.context->device->commands;
    if (queue.last) {
        command.waits.push_back(queue.last);
    }
    for (const std::shared_ptr<Event>& earlier : command.waits) {
        std::ranges::copy_if(earlier->gates, std::back_inserter(event->gates), is_unset);
    }
    constexpr std::owner_less<> by_owner;
    std::ranges::sort(event->gates, by_owner);
    event->gates.erase(std::ranges::unique(event->gates, std::not_fn(by_owner)).begin(),
                       event->gates.end());
    queue.last = event;
    queue.commands.push_back(std::move(command));
    if (ordering.event != nullptr) {
        *ordering.event = static_cast<cl_event>(publish(event));
    }
    if (blocking) {
        queue.flush();
        wait_for(lock, *event);
    }
}

cl_mem real_memory(Memory& memory) {
    if (memory.real == nullptr) {
        memory.real = machine().next->clCreateBuffer(machine().real_context, CL_MEM_USE_HOST_PTR,
                                                     memory.size, memory.data, nullptr);
    }
    return memory.real;
}

void add_command_calls(cl_icd_dispatch& table) {
    table.clCreateCommandQueue = create_queue;
    table.clEnqueueNDRangeKernel = launch;
    table.clEnqueueMarkerWithWaitList = marker;
    table.clFlush = flush;
    table.clFinish = finish;
    table.clWaitForEvents = wait_for_events;
    table.clGetEventInfo = event_info;
    table.clGetEventProfilingInfo = profile;
    table.clSetEventCallback = set_callback;
    table.clCreateUserEvent = create_user_event;
    table.clSetUserEventStatus = set_user_event;
}

} // namespace vgpu
