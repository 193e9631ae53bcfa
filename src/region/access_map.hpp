#pragma once

#include "region/region.hpp"

#include <memory>
#include <vector>

namespace clsched::region {

/// Which bytes of an array belong to each index along a range's split axis.
struct Slicing {
    /// Each `block` indices own `block_bytes`. Zero means that every chunk has the whole array.
    std::uint64_t block = 0;
    std::uint64_t block_bytes = 0;
    /// A chunk may also read this much on either side of its own bytes. With `rows` it stands for
    /// as many blocks.
    std::uint64_t halo_before = 0;
    std::uint64_t halo_after = 0;
    /// Added to each index first: the range's offset, which groups' numbers do not include.
    std::uint64_t first = 0;
    /// Where the first block starts in each plane.
    std::uint64_t shift = 0;
    std::uint64_t planes = 1;
    std::uint64_t pitch = 0;
    /// For ragged data: where each block starts, in multiples of `block_bytes`.
    std::shared_ptr<const std::vector<std::uint64_t>> rows = nullptr;
    /// How far before the array the first block would start. Only for a single plane.
    std::uint64_t skip = 0;
    /// Otherwise no plane is used further than the last one goes.
    bool has_short_plane = false;

    friend bool operator==(const Slicing& a, const Slicing& b);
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
    /// The bytes that the chunk may touch, counted from the array's first.
    [[nodiscard]] Rect rect(Interval indices) const;
    /// Those that it needs memory for, which are all from the first of them to the last.
    [[nodiscard]] Interval slice(Interval indices) const;

    [[nodiscard]] bool is_sliced() const { return slicing.block != 0; }
    /// Whether a footprint has an input, and an output.
    [[nodiscard]] bool has_input() const { return reads || writes == Writes::some; }
    [[nodiscard]] bool has_output() const { return writes != Writes::none; }

    /// Bytes that `indices` more add to a slice and to each of its planes, on average.
    [[nodiscard]] double bytes_for(std::uint64_t indices) const;
    /// Bytes that a slice has besides, however short it is.
    [[nodiscard]] double fixed_bytes() const;
};

} // namespace clsched::region
