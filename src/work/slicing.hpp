#pragma once

// What an argument's modifiers mean for a range.

#include "work/bound_task.hpp"

#include <clsched/range.hpp>

namespace clsched::work {

/// A range that ends in dimensions of extent 1 is cut along the one before them, unless the call
/// may count on one slice being everything.
void choose_split_axis(Range& range, Steps steps);

/// Throws `Mismatch` if the planes, the shift or the rows do not lie within the array.
void check_arrangement(const detail::ArrayArgument& array);

/// For a task whose geometry has been chosen. `image` is null unless the argument is one. Throws
/// `Mismatch`.
region::Slicing slicing_of(const detail::ArrayArgument& array, const Image* image,
                           const Range& range, const BoundTask& task, const Step& step);

/// Sets `task.cuts` if any of its arrays is ragged.
void cut_by_elements(BoundTask& task);

} // namespace clsched::work
