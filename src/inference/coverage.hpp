#pragma once

// The bytes that a launch certainly touches.

#include "inference/evaluation.hpp"

#include <span>

namespace clsched::inference {

/// The first and the last byte that the case certainly touches. Empty if that is not known.
Bounds certain_ends(const Case& access);

/// Whether the cases certainly touch all of `bytes` between them.
bool covers(std::span<const Case> accesses, Bounds bytes);

} // namespace clsched::inference
