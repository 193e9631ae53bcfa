#include "runtime/tables/buffer_table.hpp"

#include "support/clock.hpp"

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
}

void BufferTable::take_back(plan::DeviceId device) {
    std::erase_if(commands_, [&](const auto& entry) {
        const bool there = entry.second->planned.device == device;
        if (there) {
            entry.second->gate.close();
        }
        return there;
    });
}

} // namespace clsched::runtime
