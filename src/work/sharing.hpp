#pragma once

// Whether a call's `shared` and `append` arrays need merging at all. In a job that is not split
// they are as good as `inout`.

#include "work/binding.hpp"

namespace clsched::work {

bool has_shared(Steps steps);

/// What the call alone says of splitting it.
enum class Sharing : std::uint8_t {
    /// Its atomics would not see each other, or the copies would not fit.
    must_stay_whole,
    must_split,
    /// So few work-items write so large an array that merging pays even on one device.
    sparse,
    open,
};

/// For a `parallel_for` that `has_shared`.
Sharing sharing_of(const Range& range, Steps steps, const CommonLimits& limits);

/// For a job that is not split after all.
void keep_in_one_piece(Task& task);

} // namespace clsched::work
