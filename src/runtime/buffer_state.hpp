#pragma once

#include "plan/data.hpp"
#include "plan/order/losses.hpp"
#include "runtime/job_state.hpp"

#include <atomic>
#include <memory>
#include <mutex>

namespace clsched::detail {

/// What all handles to one `Buffer` share.
class BufferState {
public:
    BufferState(plan::BufferId number, std::shared_ptr<std::byte> copy,
                std::shared_ptr<const runtime::SchedulerState> owner)
        : id(number), host(std::move(copy)), home(std::move(owner)) {}
    BufferState(const BufferState&) = delete;
    BufferState& operator=(const BufferState&) = delete;
    ~BufferState();

    const plan::BufferId id;
    /// The host's copy, whose addresses also stand for the data wherever jobs are ordered.
    const std::shared_ptr<std::byte> host;
    const std::shared_ptr<const runtime::SchedulerState> home;

    /// The scheduler has gone, and has left the data on the host.
    std::atomic<bool> alone = false;
    /// Guards the host's copy from then on, and what was lost of it.
    std::mutex mutex;
    plan::Losses losses;
};

} // namespace clsched::detail
