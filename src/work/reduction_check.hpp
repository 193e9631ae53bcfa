#pragma once

#include "work/bound_task.hpp"

#include <optional>
#include <span>

namespace clsched::work {

/// What a reduction's array holds after each way of running a job.
struct ReductionResults {
    using Values = std::span<const std::byte>;

    /// One launch on the array's own values, and the same again.
    Values whole;
    Values again;
    /// Its own values combined with each of `parts`.
    Values split;
    std::vector<Values> parts;
};

/// The first element that splitting has changed by more than the order of `items` operations can,
/// and that is no accident of the kernel's own.
std::optional<std::uint64_t> changed_by_splitting(const Array& array, std::uint64_t items,
                                                  const ReductionResults& results);

} // namespace clsched::work
