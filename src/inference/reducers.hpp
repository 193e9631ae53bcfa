#pragma once

#include "summary/summary.hpp"

#include <clsched/detail/argument.hpp>

namespace clsched::inference {

/// What combines integers of `size` bytes as those atomics do. Null if there is no such thing.
std::shared_ptr<detail::Reducer> reducer_for(summary::Combine combine, std::size_t size);

} // namespace clsched::inference
