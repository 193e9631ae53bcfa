#pragma once

// Finds the region, among those that an argument can declare, that holds all of an array's
// accesses.

#include "inference/evaluation.hpp"
#include "region/access_map.hpp"

#include <span>

namespace clsched::inference {

/// All that may happen to one array in a launch, seen along one axis.
struct Usage {
    const Launch& launch;
    const detail::ArrayArgument& array;
    std::span<const Case> cases;
    Basis basis = Basis::items;
    unsigned axis = 0;
    /// No two chunks may then share a byte.
    bool is_written = false;
};

/// The array with the modifiers that move least of it. Nothing if none fit, or none is of any use.
std::optional<detail::ArrayArgument> fit(const Usage& usage);

/// Whether each chunk is shown to stay inside a slice of one run, without halo.
bool stays_inside(const Usage& usage, const region::Slicing& slicing);

/// Rows whose offsets are in another argument.
struct RaggedRows {
    std::uint32_t argument = 0;
    /// Of each offset, in bytes.
    std::uint64_t offset_size = 0;
    /// Row 0's offset, counted in offsets.
    std::uint64_t first = 0;
    /// Elements for each count of an offset.
    std::uint64_t stride = 0;
    bool per_group = false;

    friend bool operator==(const RaggedRows&, const RaggedRows&) = default;
};

/// The cases are those of a question about that argument's offsets.
std::optional<RaggedRows> fit_rows(const Usage& usage, std::uint32_t offsets);

} // namespace clsched::inference
