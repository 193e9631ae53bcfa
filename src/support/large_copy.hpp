#pragma once

// One thread copies more slowly than a link, and most of its time into fresh memory goes in page
// faults.

#include "support/threads.hpp"

#include <functional>
#include <span>

namespace clsched::support {

/// For memory that is about to be written all over.
void prefer_huge_pages(std::span<std::byte> memory);

/// Calls `run` for each of `parts`, on this thread and up to `helpers` of those. It waits for no
/// helper that has yet to begin a part. `run` must not throw.
void share_out(Threads& threads, std::size_t helpers, std::size_t parts,
               const std::function<void(std::size_t)>& run);

/// Shares a copy out. If `from` is null it writes only a zero to each page.
void copy_on(Threads& threads, unsigned helpers, std::span<std::byte> to, const std::byte* from);

} // namespace clsched::support
