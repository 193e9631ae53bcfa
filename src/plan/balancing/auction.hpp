#pragma once

// Which device takes the next piece of a lane, and how much. These functions change nothing.

#include "plan/cost/outlook.hpp"
#include "plan/state.hpp"
#include "support/nofail.hpp"

#include <optional>

namespace clsched::plan {

struct Offer {
    DeviceId device{};
    /// Of the lane's first job.
    std::uint64_t units = 0;
    /// Up to how many work-items the jobs behind it may fill the batch.
    double batch_items = 0;
};

/// What the policy may look at.
struct Situation {
    const Devices& devices;
    /// The devices with room for another batch.
    const nofail::set<DeviceId>& with_capacity;
    const PerDevice<Seconds>& reserved;
    Seconds now = 0;
};

/// Nothing if every device with capacity should leave the lane's next piece to the others.
std::optional<Offer> best_offer(const Lane& lane, const Situation& situation);

} // namespace clsched::plan
