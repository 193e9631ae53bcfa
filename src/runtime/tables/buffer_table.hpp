#pragma once

#include "plan/planner.hpp"
#include "runtime/handles/buffer_state.hpp"
#include "runtime/tables/device_table.hpp"
#include "runtime/tables/effects.hpp"

namespace clsched::runtime {

/// Keeps each Buffer's host copy for as long as the planner may move data to or from it, and the
/// commands that devices have been sent to do so.
class BufferTable {
public:
    BufferTable(plan::Planner& planner, DeviceTable& devices, Effects& effects)
        : planner_(planner), devices_(devices), effects_(effects) {}

    void add(const std::shared_ptr<detail::BufferState>& buffer, std::uint64_t bytes);
    /// Adds a Buffer whose home is `object`. Throws `Error` if its device is out of service.
    void adopt(const std::shared_ptr<detail::BufferState>& buffer,
               const std::shared_ptr<device::DeviceBuffer>& object);
    [[nodiscard]] bool has_home(const detail::BufferState& adopted) const;
    /// Keeps an adopted Buffer until the loss is acknowledged. Adopted anew, it would seem sound.
    void keep_during(plan::LossPtr loss, plan::DataId buffer);
    /// Lets those go in turn, and stops at the first that must stay, so that few calls take long.
    void review_losses();
    /// The last handle has gone. The planner says when its commands have too.
    void drop(plan::DataId buffer);
    void on_freed(plan::DataId buffer);
    /// Those that still have a handle.
    [[nodiscard]] nofail::vector<std::shared_ptr<detail::BufferState>> in_use() const;

    void send(const plan::Command& planned, plan::Seconds now);
    /// As in `device::Listener`. A command that has been taken back is ignored.
    void on_command_ended(const device::Command& command, bool done);
    /// Shuts a lost device's commands out of the host's copies.
    void take_back(plan::DeviceId device);
    /// Calls `then` once the commands that these Buffers have under way have ended, which may be
    /// now.
    void after_commands(const nofail::set<plan::DataId>& buffers, nofail::Function then);
    void clear_commands() { commands_.clear(); }

private:
    struct Kept {
        std::weak_ptr<detail::BufferState> state;
        std::shared_ptr<std::byte> home;
    };

    struct Waiter {
        plan::CommandIds commands;
        nofail::Function then;
    };

    void release_waiters();

    plan::Planner& planner_;
    DeviceTable& devices_;
    Effects& effects_;
    nofail::unordered_map<plan::DataId, Kept> buffers_;
    nofail::unordered_map<plan::CommandId, std::shared_ptr<device::Command>> commands_;
    nofail::list<Waiter> waiters_;
    nofail::deque<std::pair<plan::LossPtr, std::shared_ptr<detail::BufferState>>> with_losses_;
};

} // namespace clsched::runtime
