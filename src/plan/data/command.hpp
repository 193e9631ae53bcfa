#pragma once

// How the planner speaks of data that stays on the devices.

#include "plan/ids.hpp"
#include "support/nofail.hpp"

#include <cstdint>
#include <optional>

namespace clsched::plan {

/// A kernel may assume this much of an array's address, so an allocation or a moved pointer keeps
/// it.
inline constexpr std::uint64_t array_alignment = 128;

/// What any piece of one job does to Buffers.
class DataMap {
public:
    /// Appends one footprint for each of the job's arrays that is in a Buffer.
    virtual void add_footprints(std::uint64_t first_unit, std::uint64_t end_unit,
                                Footprints& footprints) const = 0;

    // The planner asks for these two many times, so they are kept. Only for its thread.

    [[nodiscard]] const Footprints& of_first_unit() const { return kept(first_, 1); }
    /// `units` is the job's number of them.
    [[nodiscard]] const Footprints& of_all(std::uint64_t units) const {
        return kept(units == 1 ? first_ : all_, units);
    }

protected:
    ~DataMap() = default;

private:
    const Footprints& kept(Footprints& footprints, std::uint64_t end_unit) const {
        if (footprints.empty()) {
            add_footprints(0, end_unit, footprints);
        }
        return footprints;
    }

    mutable Footprints first_;
    mutable Footprints all_;
};

/// Memory on one device that has room for a region of a Buffer.
struct Allocation {
    AllocationId id{};
    Region region;
};

/// A device's part in keeping Buffers, other than running batches.
struct Command {
    enum class Kind : std::uint8_t { allocate, upload, download, free };

    CommandId id{};
    Kind kind = Kind::allocate;
    DeviceId device{};
    Allocation allocation;
    /// What moves.
    Region region;
    /// It serves a batch for which something had to be evicted.
    bool for_room = false;
    /// A small download for the host may be sent as soon as this batch has started, and so need not
    /// wait for the host to see it end. The device must then not deliver it before that batch is
    /// confirmed, and must refuse it if that batch is given back or cut short.
    std::optional<BatchId> writer = std::nullopt;
    /// A transfer's region repeats this often.
    std::uint64_t rows = 1;
    std::uint64_t pitch = 0;

    [[nodiscard]] region::Rect rect() const { return {region, rows, pitch}; }
};

/// What is moved to or from one device for a batch's sake.
struct Traffic {
    DeviceId device{};
    std::uint64_t up = 0;
    std::uint64_t down = 0;
};

/// What a batch needs of a device, or of the host.
struct Demand {
    BatchId batch{};
    DeviceId device{};
    Footprints footprints;
    /// What the device will soon need around them, if there is room for it.
    Regions hints;
    /// Device memory that the batch needs besides, and only while it runs.
    std::uint64_t transient = 0;
    std::uint64_t budget = 0;
    std::uint64_t largest_allocation = UINT64_MAX;
    /// When it should end.
    Seconds due = 0;
};

} // namespace clsched::plan
