#pragma once

#include "report/analysis.hpp"

#include <string>

namespace clsched::report {

/// What `clsched report` prints. Its last line is the advice.
std::string summary_of(const Analysis& analysis);

} // namespace clsched::report
