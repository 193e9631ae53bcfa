#pragma once

#include "work/phases.hpp"

#include <clsched/range.hpp>

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <optional>

namespace clsched::work {

/// All that binding takes from a call, bar its kernels, scalars and addresses. Calls of equal shape
/// to the same kernels differ only in what `rebind` sets.
using CallShape = boost::container::small_vector<std::uint64_t, 64>;

/// Nothing for a call that is not worth remembering: one of very many arguments, or whose arrays
/// partly overlap.
std::optional<CallShape> shape_of(const Range& range, Steps steps, bool split);

} // namespace clsched::work
