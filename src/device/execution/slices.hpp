#pragma once

// What a trace says of a device's work, less its times.

#include "device/memory/copying.hpp"
#include "trace/recorder.hpp"

namespace clsched::device {

/// `step` is null for what serves all of the attempt's steps.
trace::Slice slice_for(trace::Category category, const Attempt& attempt, const work::Step* step);

/// For a transfer's command, or for its host copy.
trace::Slice slice_for(trace::Category category, std::span<const Copy> copies, Direction direction);

} // namespace clsched::device
