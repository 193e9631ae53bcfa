#pragma once

#include <cstddef>

namespace clsched::support {

inline constexpr std::size_t cache_line = 64;

/// Asks for memory that will be needed soon. It may be memory that has gone.
inline void prefetch(const void* start, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += cache_line) {
        __builtin_prefetch(static_cast<const char*>(start) + at);
    }
}

inline void prefetch_to_write(void* start, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += cache_line) {
#ifdef __x86_64__
        // Compilers emit it only for a chosen processor, though all that lack it ignore it.
        asm volatile("prefetchw (%0)" : : "r"(static_cast<char*>(start) + at));
#else
        __builtin_prefetch(static_cast<char*>(start) + at, 1);
#endif
    }
}

/// A record that another core has written would otherwise come a line at a time.
void prefetch(const auto& record) {
    prefetch(&record, sizeof(record));
}

} // namespace clsched::support
