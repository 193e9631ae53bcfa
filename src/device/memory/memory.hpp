#pragma once

#include "device/driver/context.hpp"
#include "device/memory/layout.hpp"
#include "support/nofail.hpp"

#include <memory>
#include <optional>
#include <span>

namespace clsched::device {

struct DeviceBuffer {
    /// On a device that shares the host's memory the buffer lives here, and is its own staging.
    /// It is declared first so that it outlives the buffer.
    Pages backing;
    Owned<cl_mem> memory;
    std::uint64_t bytes = 0;
    /// A batch has finished with it. Until then, a driver may not really have allocated it.
    bool proven = false;
    /// As a replica, its upload has been started.
    bool filled = false;
    /// Set if it is an image object, with the task and the array that it last loaded whole.
    std::optional<work::Image> image;
    std::optional<std::pair<work::TaskId, std::size_t>> loaded;
};

/// There would be room but for Buffers that the batch does not use, which the planner can evict.
struct Crowded : std::exception {};

using Lease = nofail::vector<std::shared_ptr<DeviceBuffer>>;

/// A device's buffers, under one budget. A buffer is free again when its last lease is dropped.
/// Only for the device's worker.
class Memory {
public:
    /// `limit` is never passed.
    Memory(std::shared_ptr<const Context> context, std::uint64_t limit);

    /// Why these slots could never be leased, or nothing.
    [[nodiscard]] std::optional<std::string> too_large(std::span<const Slot> slots) const;

    /// One buffer for each slot, all at once, so that two batches never each hold half of what
    /// they need. Nothing if others' leases must end first. Throws `DriverError` or `Crowded`.
    std::optional<Lease> lease(std::span<const Slot> slots, std::uint64_t budget);

    /// Null if leases must end first, but no new one can take its room meanwhile. Throws
    /// `DriverError`.
    std::shared_ptr<DeviceBuffer> allocate_resident(plan::AllocationId id, std::uint64_t bytes);
    [[nodiscard]] const std::shared_ptr<DeviceBuffer>& resident(plan::AllocationId id) const {
        return resident_.at(id).buffer;
    }
    /// It is the application's, and so does not count against the limit.
    void adopt_resident(plan::AllocationId id, std::shared_ptr<DeviceBuffer> buffer) {
        resident_.try_emplace(id, Resident{0, std::move(buffer)});
    }
    void free_resident(plan::AllocationId id);

    /// The job has ended, or its replicas cannot be trusted.
    void forget(work::TaskId active);
    /// Gives every unused buffer back to the driver.
    void trim();

    [[nodiscard]] std::uint64_t allocated() const;
    [[nodiscard]] std::uint64_t limit() const { return limit_; }

private:
    using Key = std::pair<work::TaskId, std::size_t>;

    struct Resident {
        std::uint64_t bytes = 0;
        std::shared_ptr<DeviceBuffer> buffer;
    };

    [[nodiscard]] std::shared_ptr<DeviceBuffer> find_free(const Slot& slot,
                                                          std::uint64_t budget) const;
    [[nodiscard]] std::shared_ptr<DeviceBuffer> find_image(const Slot& slot,
                                                           const Lease& taken) const;
    [[nodiscard]] std::uint64_t rounded(const Slot& slot) const;
    std::shared_ptr<DeviceBuffer> allocate(const Slot& slot, std::uint64_t bytes);
    bool clear_the_way(std::span<const Slot> slots, Lease& lease);
    void check_room_beside_resident(std::span<const Slot> slots, const Lease& lease) const;
    void drop_idle_replicas();
    void free_down_to(std::uint64_t bytes);
    [[nodiscard]] std::uint64_t bytes_in_use() const;

    std::shared_ptr<const Context> context_;
    std::uint64_t limit_;
    /// Oldest first. Borrowed buffers are not here, as they take no memory.
    nofail::vector<std::shared_ptr<DeviceBuffer>> pool_;
    nofail::map<Key, std::shared_ptr<DeviceBuffer>> kept_;
    nofail::map<plan::AllocationId, Resident> resident_;
    std::uint64_t resident_bytes_ = 0;
};

} // namespace clsched::device
