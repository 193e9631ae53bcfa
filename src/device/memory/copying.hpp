#pragma once

// Host copies between the data's home and staging.

#include "device/batch.hpp"
#include "support/tuning.hpp"

#include <span>

namespace clsched::device {

enum class Direction : std::uint8_t { up, down };

/// One array's share of the bytes that a transfer moves.
struct Copy {
    /// Guards `host`: the job's gate, or the command's. Null for the layout's own memory.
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
    /// `bytes` repeat this often: `pitch` apart in `host`, and `step` apart among those that move.
    std::uint64_t rows = 1;
    std::uint64_t pitch = 0;
    std::uint64_t step = 0;
    /// Set for a shared array's upload.
    std::shared_mutex* merge_mutex = nullptr;
    /// With the array's other planes it would push staging out of the cache.
    bool is_large = bytes >= tuning::largest_block / 2;

    [[nodiscard]] std::uint64_t end() const { return at + ((rows - 1) * step) + bytes; }
};

/// Otherwise each of its rows gets a command.
inline bool moves_as_a_rectangle(const region::Rect& rect) {
    return rect.first.size() < tuning::row_worth_a_command && rect.pitch <= tuning::largest_pitch;
}

/// Makes what lies in `range` of the copies. `staging` holds the range's first byte.
void copy_range(std::span<const Copy> copies, work::Interval range, std::byte* staging,
                Direction direction);

} // namespace clsched::device
