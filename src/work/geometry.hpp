#pragma once

#include "work/bound_task.hpp"
#include "work/phases.hpp"

#include <clsched/range.hpp>

#include <cstdint>

namespace clsched::work {

/// No launch is longer in any dimension, since some drivers count work-items in 32 signed bits.
/// The split axis may be: it takes several launches.
inline constexpr std::uint64_t longest_launch = std::uint64_t{1} << 30U;

struct GeometryLimits {
    bool split = false;
    /// Every device of the scheduler runs work-groups of this many items.
    std::uint64_t largest_group = 1;
    /// The most indices that a work-group should span, for the sake of memory.
    std::uint64_t longest_grain = 1;
    /// The kernels cannot tell their work-group size, so it need not divide the range.
    bool ignores_groups = false;
};

/// The range as it is before any padding.
Grid grid_of(const Range& range);

/// Sets the task's sizes, its steps' work-groups and its grain. The steps have their signatures.
/// A split job's work-groups are fixed here, because every chunk must have the same.
void choose_geometry(const Range& range, Steps steps, const GeometryLimits& limits,
                     BoundTask& task);

/// The most indices that a work-group chosen here spans, along a split axis of this extent.
std::uint64_t longest_chosen_group(std::uint64_t extent);

/// For a task that has left its work-group to the driver.
Sizes group_that_divides(const BoundTask& task, std::uint64_t largest);

/// No more than `far`.
std::uint64_t items_of(const Range& range);

} // namespace clsched::work
