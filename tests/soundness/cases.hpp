#pragma once

// Holds a kernel's evaluated accesses against the real ones. Most mistakes in an evaluation do not
// change the region that is chosen, so this finds them far sooner.

#include "recording.hpp"
#include "summary/summary.hpp"

#include <clsched/task.hpp>

#include <span>

namespace soundness {

/// Throws `Escape`.
void check_cases(Dice& dice, std::span<const clsched::summary::Kernel> variants,
                 const clsched::detail::Step& step, const Call& call,
                 std::span<const Recording> recordings);

} // namespace soundness
