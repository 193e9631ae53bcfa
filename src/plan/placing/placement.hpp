#pragma once

// Where a whole task over buffers should run.

#include "plan/placing/affinity.hpp"
#include "plan/residency.hpp"

#include <optional>

namespace clsched::plan {

struct Placement {
    DeviceId device{};
    Seconds due = 0;
};

/// The device that would finish it first, counting its data's journey.
/// Nothing if there is none, or that one has enough waiting for it.
std::optional<Placement> choose_placement(const Job& job, const Devices& devices,
                                          const Residency& residency, Affinities& affinities,
                                          Seconds now);

} // namespace clsched::plan
