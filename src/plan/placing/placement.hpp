#pragma once

// Where a whole task over buffers should run.

#include "plan/data/coherence.hpp"
#include "plan/placing/affinity.hpp"

#include <optional>

namespace clsched::plan {

struct Placement {
    DeviceId device{};
    Seconds due = 0;
};

/// The device that would finish it first, counting its data's travel time.
/// Nothing if there is none, or that one has enough waiting for it.
std::optional<Placement> choose_placement(const Job& job, const Devices& devices,
                                          const Coherence& coherence, Affinities& affinities,
                                          Seconds now);

} // namespace clsched::plan
