#pragma once

// When an idle device should also run work that a busy one holds. The first to finish wins.

#include "plan/balancing/auction.hpp"

#include <optional>

namespace clsched::plan {

struct SpeculativeCopy {
    Batch* batch = nullptr;
    DeviceId challenger{};
};

struct Speculation {
    std::optional<SpeculativeCopy> copy;
    /// Without a copy now, when one may have become worthwhile.
    Seconds review_at = never;
};

Speculation find_speculative_copy(const Situation& situation);

/// A chunk is duplicated once at most, and never after a failure: its kernel may be what hangs.
bool may_duplicate(const Chunk& chunk);

} // namespace clsched::plan
