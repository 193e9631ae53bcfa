#pragma once

// Buffers whose home is one of the application's buffer objects. The application may change that
// between any two jobs, so each job reclaims it as the only valid copy before it is planned. One
// that may leave results elsewhere ends with a phase that brings them home.

#include "runtime/handles/buffer_state.hpp"
#include "work/bound_task.hpp"

#include <clsched/handle.hpp>

#include <map>
#include <mutex>

namespace clsched::runtime {

class Engine;

/// One object is one Buffer however often it is adopted, or its jobs would not be ordered.
/// Thread-safe.
class Adoptions {
public:
    /// All of the object, as bytes. A sub-buffer is a part of its parent's Buffer. Throws `Error`.
    detail::ArrayArgument adopt(Engine& engine, MemoryHandle memory);
    /// For an argument that `is_foreign`. Throws `Error`.
    void adopt(Engine& engine, detail::ArrayArgument& array);

private:
    std::mutex mutex_;
    std::map<_cl_mem*, std::weak_ptr<detail::BufferState>> buffers_;
    std::size_t swept_at_ = 0;
};

/// Null unless the array is in an adopted Buffer.
inline const detail::BufferState* adopted_buffer_of(const detail::ArrayArgument& array) {
    return array.object != nullptr && array.object->is_adopted
               ? static_cast<const detail::BufferState*>(array.object)
               : nullptr;
}

/// What a call's adopted Buffers ask of it.
struct Homes {
    explicit Homes(work::Steps steps);

    /// The rest is only found out if so.
    bool has_any = false;
    /// Set if they are all on this device, and all of the steps run on devices.
    std::optional<plan::DeviceId> device;
    /// No array of the call is in host memory.
    bool is_resident = true;
    /// What may need room on that device: other Buffers, and copies of images and unaligned views.
    std::uint64_t other_bytes = 0;
};

/// For a task that only this device runs.
void mark_at_home(work::BoundTask& task, work::Steps steps, plan::DeviceId device);

/// Appends a step for each adopted array that the task writes.
void add_homecomings(std::vector<detail::Step>& steps);

} // namespace clsched::runtime
