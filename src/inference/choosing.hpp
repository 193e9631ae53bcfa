#pragma once

#include "inference/evidence.hpp"
#include "inference/step_plan.hpp"

namespace clsched::inference {

/// One way to run an analysed step.
struct Situation {
    std::span<const summary::Kernel> variants;
    const Launch& launch;
    Evidence& evidence;
    const Range& range;
    unsigned axis = 0;
    bool split = false;
    const Machine& machine;
};

Choice as_declared(const detail::ArrayArgument& array, std::size_t argument);

/// Sets the plan's choices and its objection.
void choose(const Situation& situation, AxisPlan& plan);

/// Completes "its index ...".
std::string_view describe(summary::Cause cause);

} // namespace clsched::inference
