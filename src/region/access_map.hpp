#pragma once

#include "region/region.hpp"

namespace clsched::region {

/// Which bytes of an array belong to each index along a range's split axis.
struct Slicing {
    /// Each `block` indices own `block_bytes`. Zero means that every chunk has the whole array.
    std::uint64_t block = 0;
    std::uint64_t block_bytes = 0;
    /// A chunk may also read this much on each side of its own bytes.
    std::uint64_t halo_bytes = 0;
    /// Added to each index first: the range's offset, which groups' numbers do not include.
    std::uint64_t first = 0;

    friend bool operator==(const Slicing&, const Slicing&) = default;
};

/// What becomes of the bytes that a chunk owns.
enum class Writes : std::uint8_t { none, some, all };

/// Maps a chunk of a job to what it does to one array. It is plain data, and so can be compared and
/// remembered.
struct AccessMap {
    Region array;
    Slicing slicing;
    bool reads = false;
    Writes writes = Writes::none;

    [[nodiscard]] Footprint footprint(Interval indices) const;
    /// The bytes that the chunk needs memory for, counted from the array's first.
    [[nodiscard]] Interval slice(Interval indices) const;

    [[nodiscard]] bool is_sliced() const { return slicing.block != 0; }
    /// Whether a footprint has an input, and an output.
    [[nodiscard]] bool has_input() const { return reads || writes == Writes::some; }
    [[nodiscard]] bool has_output() const { return writes != Writes::none; }

    /// Bytes that `indices` more add to a slice, on average.
    [[nodiscard]] double bytes_for(std::uint64_t indices) const;
    /// Bytes that a slice has besides, however short it is.
    [[nodiscard]] double fixed_bytes() const;
};

} // namespace clsched::region
