#pragma once

// Host copies between a job's memory and staging. Attempts that are stale, or on the way down have
// not won, are skipped.

#include "device/memory/layout.hpp"
#include "support/threads.hpp"

#include <algorithm>
#include <atomic>
#include <span>

namespace clsched::device {

enum class Direction : std::uint8_t { up, down };

/// Whether handing these to other threads would cost more than making them.
bool are_quick(std::span<const Copy> copies);
bool is_quick(std::uint64_t bytes);

/// Also bounds how long a closing gate waits.
inline constexpr std::uint64_t part_bytes = 512 * kib;

/// Calls `copy(from, bytes)` for each part of `total` on `threads`, and then `done` on one of them.
template <class CopyPart>
void spread(std::uint64_t total, support::Threads& threads, CopyPart copy,
            const nofail::Function& done) {
    const auto parts_left =
        nofail::make_shared<std::atomic<std::uint64_t>>(divide_up(total, part_bytes));
    for (std::uint64_t from = 0; from < total; from += part_bytes) {
        threads.post([=] {
            copy(from, std::min(part_bytes, total - from));
            if (--*parts_left == 0) {
                done();
            }
        });
    }
}

void copy_now(std::span<const Copy> copies, std::byte* staging, Direction direction);

/// Spreads a transfer's copies over `threads`, since one thread cannot keep up with a link. The
/// thread that finishes last calls `done`.
void copy_in_parallel(std::span<const Copy> copies, std::byte* staging, Direction direction,
                      support::Threads& threads, const nofail::Function& done);

} // namespace clsched::device
