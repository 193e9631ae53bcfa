#pragma once

#include "inference/resolution.hpp"

namespace clsched::inference {

/// For `Scheduler::explain`. The range and the steps are as the resolution has left them.
std::string explain(const Resolution& resolution, const Range& range, std::span<detail::Step> steps,
                    const work::CommonLimits& limits);

} // namespace clsched::inference
