#pragma once

#include "plan/data/command.hpp"
#include "plan/order/losses.hpp"
#include "runtime/handles/job_state.hpp"
#include "work/data_object.hpp"

#include <atomic>
#include <memory>
#include <mutex>

namespace clsched::detail {

/// What all handles to one `Buffer` share.
class BufferState : public DataObject {
public:
    BufferState(plan::DataId number, std::shared_ptr<std::byte> copy,
                std::shared_ptr<const runtime::SchedulerState> owner)
        : DataObject{number, std::move(copy)}, scheduler(std::move(owner)) {}
    BufferState(const BufferState&) = delete;
    BufferState& operator=(const BufferState&) = delete;
    ~BufferState();

    const std::shared_ptr<const runtime::SchedulerState> scheduler;
    /// If it is adopted: the device and the allocation that its buffer object is.
    plan::DeviceId home_device{};
    plan::AllocationId home_allocation{};

    /// The scheduler has gone, and has left the data on the host.
    std::atomic<bool> alone = false;
    /// Guards the host's copy from then on, and what was lost of it.
    std::mutex mutex;
    plan::Losses losses;
};

} // namespace clsched::detail
