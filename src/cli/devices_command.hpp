#pragma once

#include <string>

namespace clsched::cli {

/// Returns the exit status, which is 1 if no device would be used.
int list_devices(const std::string& given_filter, bool json);

} // namespace clsched::cli
