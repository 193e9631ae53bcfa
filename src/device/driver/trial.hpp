#pragma once

#include "device/driver/context.hpp"

namespace clsched::device {

/// Takes a little data through a kernel and back, and throws unless the result is right.
void run_trial(const Context& context);

} // namespace clsched::device
