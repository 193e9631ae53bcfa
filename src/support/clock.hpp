#pragma once

#include <chrono>

namespace clsched::support {

/// Seconds on the host's steady clock. Devices' own clocks cannot be compared with each other.
inline double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

} // namespace clsched::support
