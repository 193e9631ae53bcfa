#pragma once

// Makes the host run short for the library alone. This program replaces `operator new` and
// `pthread_create`; what the virtual GPUs and PoCL ask for is always granted.

#include <cstddef>

namespace test {

enum class Resource : unsigned char { memory, threads };

/// Counts the requests from 0, and refuses those from `first` up to `end`.
void run_short_of(Resource resource, std::size_t first, std::size_t end);
/// Grants everything again, and returns how many requests there have been.
std::size_t end_shortage();

} // namespace test
