#pragma once

#include <cstddef>

namespace clsched::support {

/// Asks for memory that will be needed soon. It may be memory that has gone.
inline void prefetch(const void* start, std::size_t bytes) {
    constexpr std::size_t line = 64;
    for (std::size_t at = 0; at < bytes; at += line) {
        __builtin_prefetch(static_cast<const char*>(start) + at);
    }
}

/// A record that another core has written would otherwise come a line at a time.
void prefetch(const auto& record) {
    prefetch(&record, sizeof(record));
}

} // namespace clsched::support
