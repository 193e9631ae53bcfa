#pragma once

#include "inference/variants.hpp"

#include <functional>

namespace clsched::inference {

/// A line `name summary` for each kernel in each variant of the program, from the cache or else
/// from the analyser, before which `on_miss` is called. Throws `NoAnalysis`.
std::string summaries_of(const work::Source& source, const Machine& machine,
                         const std::function<void()>& on_miss);

} // namespace clsched::inference
