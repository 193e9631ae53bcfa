#pragma once

// Host copies between the data's home and staging.

#include "device/batch.hpp"

#include <span>

namespace clsched::device {

enum class Direction : std::uint8_t { up, down };

/// One array's share of the bytes that a transfer moves.
struct Copy {
    /// Guards `host`: the job's gate, or the command's. Null for a table of fused launches.
    support::Gate* gate = nullptr;
    /// Null for that, or a Buffer's command. The copy is skipped if the attempt is stale, or on the
    /// way down has not won.
    Attempt* attempt = nullptr;
    std::byte* host = nullptr;
    /// Its place among the bytes that move.
    std::uint64_t at = 0;
    std::uint64_t bytes = 0;
    /// Later chunks need it too, so it goes ahead even if this attempt has lost.
    bool replica = false;
    /// It overwrites an input.
    bool in_place = false;
    /// Set for a reduction's upload, which has no `host`, but starts from this array's identity.
    const work::Array* identity_of = nullptr;
};

/// Makes what lies in `range` of the copies. `staging` holds the range's first byte.
void copy_range(std::span<const Copy> copies, work::Interval range, std::byte* staging,
                Direction direction);

} // namespace clsched::device
