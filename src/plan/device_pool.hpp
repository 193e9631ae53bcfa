#pragma once

#include "plan/state.hpp"

#include <span>

namespace clsched::plan {

/// What each device holds, and whether it can take more.
class DevicePool {
public:
    DevicePool(std::span<const DeviceSpec> specs, Changes& changes);

    [[nodiscard]] const Devices& all() const { return devices_; }
    [[nodiscard]] const Device& operator[](DeviceId device) const { return devices_[device]; }
    /// The devices with room for another batch.
    [[nodiscard]] const nofail::set<DeviceId>& with_capacity() const { return with_capacity_; }
    /// The devices with a placed batch whose data is there.
    [[nodiscard]] const nofail::set<DeviceId>& with_ready() const { return with_ready_; }

    /// The batch waits behind the device's other placed ones, which then grow no more.
    void place(Batch& batch);
    void lengthen(Batch& batch, Seconds time);
    void set_ready(const Batch& batch, bool ready);
    /// The batch, which may have been placed, becomes part of its device's load.
    void occupy(Batch& batch);
    /// The batch leaves its device, from whatever stage.
    void vacate(const Batch& batch, Seconds now);

    void set_health(DeviceId device, Health health);
    /// The device ran out of memory while it held `in_use` bytes.
    void shrink_budget(DeviceId device, std::uint64_t in_use, Seconds now);
    /// A batch has succeeded there, so a budget that was shrunk long enough ago may grow.
    void restore_budget(DeviceId device, Seconds now);
    void record_transfer(const Command& command, Seconds started, Seconds now);

    void check_invariants() const;

private:
    void unplace(const Batch& batch);
    void update_capacity(DeviceId device);

    Changes& changes_;
    Devices devices_;
    nofail::set<DeviceId> with_capacity_;
    nofail::set<DeviceId> with_ready_;
};

} // namespace clsched::plan
