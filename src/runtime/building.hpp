#pragma once

#include "runtime/engine.hpp"

namespace clsched::runtime {

/// For `Scheduler::build`.
std::vector<BuildReport> build_now(Engine& engine, std::shared_ptr<const work::Source> source,
                                   unsigned dimensions);

} // namespace clsched::runtime
