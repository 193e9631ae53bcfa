#pragma once

#include "analyser/llvm.hpp"
#include "summary/summary.hpp"

namespace clsched::analyser {

summary::Kernel summarise(const Module& module, Value function);

} // namespace clsched::analyser
