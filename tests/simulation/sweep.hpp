#pragma once

// Several devices against the best of them alone, over kernel times and link speeds.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace sim {

enum class Pattern : std::uint8_t { host_memory, in_place, stencil, gather, whole_tasks };

inline constexpr std::array patterns{Pattern::host_memory, Pattern::in_place, Pattern::stencil,
                                     Pattern::gather, Pattern::whole_tasks};

const char* name_of(Pattern pattern);

struct Extremes {
    /// The devices' time over the best one's, for the first half of the jobs and then for the
    /// second.
    double worst_at_first = 0;
    double worst = 0;
    double best = 1;
    std::string worst_case;
};

/// A chain of `jobs` jobs, with speeds unknown at the start. A job takes the best device from 50
/// microseconds to 50 ms, and its data from a tenth of that to ten times to cross a link. The
/// others are as fast, or a quarter as fast.
Extremes sweep(Pattern pattern, std::size_t devices, std::size_t jobs);

} // namespace sim
