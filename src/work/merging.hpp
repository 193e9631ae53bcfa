#pragma once

// How the host combines chunks' results into arrays that are not sliced.

#include "work/bound_task.hpp"

namespace clsched::work {

/// Eight bytes of a `shared` array, of which a chunk has changed some. A device writes these after
/// a first one, whose `place` counts them.
struct Change {
    std::uint32_t place = 0;
    /// A bit for each byte that differs from before.
    std::uint32_t bytes = 0;
    std::array<std::byte, 8> value{};
};

inline constexpr std::uint64_t changed_word = sizeof(Change::value);

/// For a chunk that changes everything.
constexpr std::uint64_t room_for_changes(std::uint64_t array_bytes) {
    return (1 + divide_up(array_bytes, changed_word)) * sizeof(Change);
}

/// A counter of 4 or 8 bytes.
std::uint64_t read_count(std::span<const std::byte> counter);

/// Whether none of the application's code would run, and it is not worth waking a thread.
bool is_quick_to_merge(const BoundTask& task, const Partials& partials);

/// For one chunk of a job at a time. Throws what a reduction's operation does.
void merge(ActiveTask& active, const Partials& partials);

} // namespace clsched::work
