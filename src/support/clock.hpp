#pragma once

#include <algorithm>
#include <chrono>

namespace clsched::support {

/// Seconds on the host's steady clock. Devices' own clocks cannot be compared with each other.
inline double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

/// Callers say "never" with infinity, which no integer clock can hold.
inline std::chrono::steady_clock::time_point to_time_point(double when) {
    using Clock = std::chrono::steady_clock;
    constexpr double decade = 3e8;
    return Clock::time_point(std::chrono::duration_cast<Clock::duration>(
        std::chrono::duration<double>(std::min(when, now() + decade))));
}

} // namespace clsched::support
