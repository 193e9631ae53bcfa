#include "plan/device_pool.hpp"

#include "plan/cost/sizing.hpp"
#include "support/assert.hpp"

#include <algorithm>

namespace clsched::plan {

DevicePool::DevicePool(std::span<const DeviceSpec> specs, Changes& changes) : changes_(changes) {
    for (const DeviceSpec& spec : specs) {
        with_capacity_.insert(DeviceId{devices_.size()});
        Device& device = devices_.emplace_back();
        device.spec = spec;
        device.budget = spec.fast_memory();
    }
}

void DevicePool::place(Batch& batch) {
    CLSCHED_ASSERT(batch.is_placed());
    Device& device = devices_[batch.device];
    if (!device.placed.empty()) {
        device.placed.rbegin()->second->stage = Batch::Stage::placed;
    }
    device.placed_in_a_row =
        device.idle() && device.placed.empty() ? 1 : device.placed_in_a_row + 1;
    device.placed.emplace(batch.id, &batch);
    device.placed_time += batch.expected;
}

void DevicePool::lengthen(Batch& batch, Seconds time) {
    CLSCHED_ASSERT(batch.stage == Batch::Stage::growing);
    batch.expected += time;
    devices_[batch.device].placed_time += time;
    ++devices_[batch.device].placed_in_a_row;
}

void DevicePool::set_ready(const Batch& batch, bool ready) {
    Device& device = devices_[batch.device];
    if (ready) {
        device.ready.insert(batch.rank());
        with_ready_.insert(batch.device);
    } else if (device.ready.erase(batch.rank()) > 0 && device.ready.empty()) {
        with_ready_.erase(batch.device);
    }
}

void DevicePool::unplace(const Batch& batch) {
    Device& device = devices_[batch.device];
    if (device.placed.erase(batch.id) > 0) {
        device.placed_time = device.placed.empty() ? 0 : device.placed_time - batch.expected;
        set_ready(batch, false);
        changes_.placing = true;
    }
}

void DevicePool::occupy(Batch& batch) {
    unplace(batch);
    batch.stage = Batch::Stage::queued;
    Device& device = devices_[batch.device];
    if (device.idle()) {
        device.since = batch.assigned_at;
    }
    for (const Batch* earlier : device.batches) {
        batch.behind_others += earlier->lane == batch.lane ? 0 : earlier->expected;
    }
    device.batches.push_back(&batch);
    update_capacity(batch.device);
}

void DevicePool::vacate(const Batch& batch, Seconds now) {
    Device& device = devices_[batch.device];
    unplace(batch);
    if (std::erase(device.batches, &batch) > 0) {
        device.since = batch.has_started() ? now : device.since;
        update_capacity(batch.device);
    }
}

void DevicePool::set_health(DeviceId device, Health health) {
    devices_[device].health = health;
    changes_.hope = true;
    changes_.placing = true;
    update_capacity(device);
}

void DevicePool::update_capacity(DeviceId device) {
    changes_.loads = true;
    if (has_capacity(devices_[device])) {
        with_capacity_.insert(device);
    } else {
        with_capacity_.erase(device);
    }
}

void DevicePool::shrink_budget(DeviceId device, std::uint64_t in_use, Seconds now) {
    Device& record = devices_[device];
    record.budget = std::max<std::uint64_t>(1, std::min(record.budget, in_use) / 2);
    record.budget_changed_at = now;
    if (std::exchange(record.budget_raised, false)) {
        record.budget_pause = std::min(2 * record.budget_pause, tuning::longest_pause);
    }
}

void DevicePool::restore_budget(DeviceId device, Seconds now) {
    Device& record = devices_[device];
    const std::uint64_t most = record.spec.fast_memory();
    if (record.budget < most && now - record.budget_changed_at > record.budget_pause) {
        record.budget += std::min(record.budget, most - record.budget);
        record.budget_changed_at = now;
        record.budget_raised = true;
    }
}

void DevicePool::record_transfer(const Command& command, Seconds started, Seconds now) {
    if (command.kind != Command::Kind::upload && command.kind != Command::Kind::download) {
        return;
    }
    Device& device = devices_[command.device];
    const std::uint64_t bytes = command.rect().size();
    const Seconds time = now - std::max(started, device.link_since);
    if (bytes >= tuning::least_telling_transfer ||
        (bytes >= tuning::least_slow_transfer && time > tuning::slow_transfer)) {
        // The first sample replaces the guess.
        const double decay = device.link_since > 0 ? tuning::link_decay : 0;
        device.link_bytes = (decay * device.link_bytes) + static_cast<double>(bytes);
        device.link_time = (decay * device.link_time) + time;
        device.link_since = now;
    }
}

void DevicePool::check_invariants() const {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
        const DeviceId id{i};
        const Device& device = devices_[id];
        support::ensure(with_capacity_.contains(id) == has_capacity(device) &&
                            with_ready_.contains(id) != device.ready.empty(),
                        "the sets of devices follow the devices");
        for (const Batch* batch : device.batches) {
            support::ensure(batch->stage == Batch::Stage::queued ||
                                batch->stage == Batch::Stage::started,
                            "a device's load is its queued and started batches");
        }
        for (const auto& [priority, batch] : device.ready) {
            support::ensure(device.placed.contains(batch), "only a placed batch is ready");
        }
    }
}

} // namespace clsched::plan
