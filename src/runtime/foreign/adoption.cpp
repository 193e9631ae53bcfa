#include "runtime/foreign/adoption.hpp"

#include "runtime/engine.hpp"
#include "runtime/foreign/contexts.hpp"
#include "work/footprints.hpp"

#include <algorithm>
#include <set>

namespace clsched::runtime {
namespace {

constexpr const char* to_adopt = "the buffer object to adopt";

template <class T>
T ask_memory(cl_mem memory, cl_mem_info what) {
    return ask_about(memory, to_adopt, [&](cl_mem own) {
        return device::query<T>(CLSCHED_CALL(clGetMemObjectInfo), own, what);
    });
}

plan::DeviceId home_of(cl_mem memory, const Configuration& configuration) {
    auto* const context = ask_memory<cl_context>(memory, CL_MEM_CONTEXT);
    require_adopted(context, configuration, "the buffer object's context");
    for (std::size_t i = 0; i < configuration.devices.size(); ++i) {
        if (configuration.devices[i].context.get() == context) {
            return plan::DeviceId{i};
        }
    }
    throw Error(errc::no_device, "the scheduler has none of the devices of the buffer object's "
                                 "context; widen its filter, and use no sub-devices");
}

void check_usable(cl_mem memory) {
    constexpr cl_mem_flags barring =
        CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY;
    if (ask_memory<cl_mem_object_type>(memory, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
        throw Error(errc::invalid_argument,
                    "only a buffer object can be adopted, and not an image or another handle");
    }
    if ((ask_memory<cl_mem_flags>(memory, CL_MEM_FLAGS) & barring) != 0) {
        throw Error(errc::invalid_argument,
                    "the buffer object to adopt limits the host's access, so its data could not "
                    "move; make it without CL_MEM_HOST_NO_ACCESS and its kin");
    }
}

} // namespace

detail::ArrayArgument Adoptions::adopt(Engine& engine, MemoryHandle memory) {
    check_usable(memory.get());
    auto* const parent = ask_memory<cl_mem>(memory.get(), CL_MEM_ASSOCIATED_MEMOBJECT);
    cl_mem root = parent != nullptr ? parent : memory.get();
    check_usable(root);
    const plan::DeviceId home = home_of(root, *engine.configuration);

    const std::scoped_lock lock(mutex_);
    if (buffers_.size() > 2 * swept_at_) {
        std::erase_if(buffers_, [](const auto& entry) { return entry.second.expired(); });
        swept_at_ = buffers_.size();
    }
    std::shared_ptr<detail::BufferState> buffer = buffers_[root].lock();
    if (!buffer || !engine.locked([&](Core& core) { return core.buffers.has_home(*buffer); })) {
        const auto object = std::make_shared<device::DeviceBuffer>();
        object->memory = ask_about(root, to_adopt, [](cl_mem own) { return device::retain(own); });
        object->bytes = ask_memory<std::size_t>(root, CL_MEM_SIZE);
        object->proven = true;
        // Left untouched, since each job on a PyOpenCL array adopts it anew.
        std::shared_ptr<std::byte> on_host = allocate_pages(object->bytes);
        if (!on_host) {
            throw std::bad_alloc();
        }
        buffer = std::make_shared<detail::BufferState>(plan::DataId{engine.next_id()},
                                                       std::move(on_host), engine.scheduler);
        buffer->may_have_changed = buffer->is_adopted = true;
        buffer->home_device = home;
        engine.locked([&](Core& core) {
            core.admit();
            core.buffers.adopt(buffer, object);
        });
        buffers_[root] = buffer;
    }
    detail::ArrayArgument array;
    array.element = {detail::Category::raw_byte, 1};
    array.origin = parent != nullptr ? ask_memory<std::size_t>(memory.get(), CL_MEM_OFFSET) : 0;
    array.count = ask_memory<std::size_t>(memory.get(), CL_MEM_SIZE);
    array.data = buffer->home.get() + array.origin;
    array.object = buffer.get();
    array.owner = std::shared_ptr<detail::DataObject>(std::move(buffer));
    return array;
}

void Adoptions::adopt(Engine& engine, detail::ArrayArgument& array) {
    detail::ArrayArgument all = adopt(engine, static_cast<cl_mem>(array.data));
    if (array.origin > all.count || work::bytes_of(array) > all.count - array.origin) {
        throw Error(errc::invalid_argument, "an array reaches past the end of its buffer object");
    }
    array.data = static_cast<std::byte*>(all.data) + array.origin;
    array.origin += all.origin;
    array.object = all.object;
    array.owner = std::move(all.owner);
    array.is_foreign = false;
}

Homes::Homes(work::Steps steps) {
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, auto /*where*/) {
        has_any |= adopted_buffer_of(array) != nullptr;
    });
    if (!has_any) {
        return;
    }
    bool are_together = true;
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, auto /*where*/) {
        is_resident &= array.object != nullptr || array.count == 0;
        const detail::BufferState* buffer = adopted_buffer_of(array);
        if (buffer != nullptr) {
            are_together &= !device || device == buffer->home_device;
            device = buffer->home_device;
        }
        if (buffer == nullptr || array.arrangement || array.origin % plan::array_alignment != 0) {
            other_bytes = std::min(other_bytes + work::bytes_of(array), work::far);
        }
    });
    if (!are_together || std::ranges::any_of(steps, [](const detail::Step& step) {
            return step.kernel->source->form == work::Source::Form::host;
        })) {
        device.reset();
    }
}

void mark_at_home(work::BoundTask& task, work::Steps steps, plan::DeviceId device) {
    for (work::Array& array : task.arrays) {
        const detail::BufferState* buffer = adopted_buffer_of(std::get<detail::ArrayArgument>(
            steps[array.first_use.step].arguments[array.first_use.argument]));
        array.is_at_home =
            buffer != nullptr && buffer->home_device == device && array.is_resident();
    }
}

void add_homecomings(std::vector<detail::Step>& steps) {
    std::vector<detail::Step> added;
    std::set<std::pair<const void*, std::uint64_t>> known;
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, auto /*where*/) {
        if (adopted_buffer_of(array) != nullptr && work::writes(array.mode) &&
            known.emplace(array.data, work::bytes_of(array)).second) {
            added.push_back(work::homecoming_step(array));
        }
    });
    std::ranges::move(added, std::back_inserter(steps));
}

} // namespace clsched::runtime
