#pragma once

// Host copies between a job's memory and staging. Attempts that are stale, or on the way down have
// not won, are skipped.

#include "device/layout.hpp"
#include "support/threads.hpp"

#include <functional>
#include <span>

namespace clsched::device {

enum class Direction : std::uint8_t { up, down };

/// Whether handing these to other threads would cost more than making them.
bool are_quick(std::span<const Copy> copies);
bool is_quick(std::uint64_t bytes);

/// Calls `copy(from, bytes)` for each part of `total` on `threads`, and then `done` on one of them.
void spread(std::uint64_t total, support::Threads& threads,
            std::function<void(std::uint64_t, std::uint64_t)> copy, std::function<void()> done);

void copy_now(std::span<const Copy> copies, std::byte* staging, Direction direction);

/// Spreads a transfer's copies over `threads`, since one thread cannot keep up with a link. The
/// thread that finishes last calls `done`.
void copy_in_parallel(std::span<const Copy> copies, std::byte* staging, Direction direction,
                      support::Threads& threads, std::function<void()> done);

} // namespace clsched::device
