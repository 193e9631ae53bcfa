#pragma once

// Evaluates a kernel's accesses for one launch. With the scalars known, most addresses are linear
// in the ids and the loops' counters, piece by piece.

#include "inference/launch.hpp"

namespace clsched::inference {

/// What symbols 0 to 2 are, which count along each dimension from the range's start.
enum class Basis : std::uint8_t { items, groups };

/// A value that was read from an array.
struct Load {
    SymbolId symbol = 0;
    std::uint32_t argument = 0;
    unsigned bits = 0;
    Form offset;
};

/// An access, under one outcome of the conditions and the selections that it depends on.
struct Case {
    System system;
    /// In bytes of the array.
    Form begin;
    Form end;
    /// How fast `begin` grows along each dimension, on average.
    std::array<double, 3> rates{};
    /// It happens for all values of the symbols, within their bounds, that meet `conditions`.
    bool is_certain = false;
    std::vector<Form> conditions;
    std::vector<Load> loads;
    /// Where the kernel has it, and the first thing in its address that is not known.
    std::string_view place;
    std::string_view unknown_place;
    summary::Cause cause{};
};

struct Question {
    Basis basis = Basis::items;
    /// Asks for what certainly happens, and not for all that may.
    bool certain = false;
    /// For `Basis::items`: only this index along this dimension.
    std::optional<std::pair<unsigned, std::uint64_t>> pinned = std::nullopt;
    /// Takes every integer in this array to be from 0 to `largest_row_offset`.
    std::optional<std::uint32_t> offsets = std::nullopt;
};

inline constexpr std::int64_t largest_row_offset = (std::int64_t{1} << 31U) - (1 << 20);

/// Appends the access's cases.
void evaluate(const summary::Kernel& kernel, const summary::Access& access, Launch& launch,
              const Question& question, std::vector<Case>& cases);

} // namespace clsched::inference
