#include "runtime/tables/buffer_table.hpp"

#include "support/clock.hpp"

#include <algorithm>

namespace clsched::runtime {

void BufferTable::add(const std::shared_ptr<detail::BufferState>& buffer, std::uint64_t bytes) {
    planner_.data().add_buffer(buffer->id, bytes);
    buffers_.emplace(buffer->id, Kept{buffer, buffer->home});
}

void BufferTable::adopt(const std::shared_ptr<detail::BufferState>& buffer,
                        const std::shared_ptr<device::DeviceBuffer>& object) {
    const DeviceState& state = devices_[buffer->home_device];
    if (state.stage != DeviceState::Stage::in_service) {
        throw Error(errc::device_failed, "the buffer object's device is retired: " + state.reason);
    }
    add(buffer, object->bytes);
    const plan::Allocation home = planner_.data().adopt(buffer->home_device, buffer->id);
    buffer->home_allocation = home.id;
    state.worker->adopt(home, object);
}

bool BufferTable::has_home(const detail::BufferState& adopted) const {
    return planner_.data().has_home(adopted.home_device, adopted.home_allocation);
}

void BufferTable::keep_during(plan::LossPtr loss, plan::DataId buffer) {
    with_losses_.emplace_back(std::move(loss), buffers_.at(buffer).state.lock());
}

void BufferTable::review_losses() {
    for (bool is_over = true; is_over && !with_losses_.empty(); with_losses_.pop_front()) {
        auto& [loss, buffer] = with_losses_.front();
        is_over = loss->is_acknowledged() || plan::root_of(loss)->is_acknowledged();
        if (is_over) {
            effects_.garbage.push_back(std::move(buffer));
        } else {
            with_losses_.emplace_back(std::move(loss), std::move(buffer));
        }
    }
}

void BufferTable::drop(plan::DataId buffer) {
    // A Buffer that was refused at birth was never added.
    if (buffers_.contains(buffer)) {
        planner_.drop_buffer(buffer);
    }
}

void BufferTable::on_freed(plan::DataId buffer) {
    effects_.garbage.push_back(std::move(buffers_.extract(buffer).mapped().home));
}

nofail::vector<std::shared_ptr<detail::BufferState>> BufferTable::in_use() const {
    nofail::vector<std::shared_ptr<detail::BufferState>> states;
    for (const auto& [id, kept] : buffers_) {
        if (std::shared_ptr<detail::BufferState> state = kept.state.lock()) {
            states.push_back(std::move(state));
        }
    }
    return states;
}

void BufferTable::send(const plan::Command& planned, plan::Seconds now) {
    const auto command = nofail::make_shared<device::Command>();
    command->planned = planned;
    command->host = buffers_.at(planned.region.data).home;
    command->started = now;
    command->epoch = planner_.data().epoch();
    commands_.emplace(planned.id, command);
    const std::shared_ptr<device::Worker>& worker = devices_.occupy(planned.device, now);
    worker->run(command);
    effects_.wake(worker);
}

void BufferTable::on_command_ended(const device::Command& command, bool done) {
    if (commands_.erase(command.planned.id) == 0) {
        return;
    }
    devices_.vacate(command.planned.device, 1);
    if (done) {
        planner_.finish(command.planned, command.started, support::now());
    } else {
        planner_.recovery().refuse(command.planned, support::now());
    }
    release_waiters();
}

void BufferTable::take_back(plan::DeviceId device) {
    std::erase_if(commands_, [&](const auto& entry) {
        const bool there = entry.second->planned.device == device;
        if (there) {
            entry.second->gate.close();
        }
        return there;
    });
    release_waiters();
}

void BufferTable::after_commands(const nofail::set<plan::DataId>& buffers, nofail::Function then) {
    plan::CommandIds ids;
    for (const auto& [id, command] : commands_) {
        if (buffers.contains(command->planned.region.data)) {
            ids.push_back(id);
        }
    }
    if (ids.empty()) {
        then();
    } else {
        waiters_.push_back({std::move(ids), std::move(then)});
    }
}

void BufferTable::release_waiters() {
    const auto is_under_way = [&](plan::CommandId id) { return commands_.contains(id); };
    std::erase_if(waiters_, [&](Waiter& waiter) {
        const bool is_free = std::ranges::none_of(waiter.commands, is_under_way);
        if (is_free) {
            waiter.then();
        }
        return is_free;
    });
}

} // namespace clsched::runtime
