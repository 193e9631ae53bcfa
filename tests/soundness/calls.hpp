#pragma once

#include "kernels.hpp"

#include <clsched/range.hpp>

namespace soundness {

/// A kernel's parameters after its arrays.
struct Scalars {
    struct Shape {
        std::int32_t x = 0;
        std::int32_t y = 0;
    };

    std::int32_t n = 0;
    std::int32_t m = 0;
    std::int32_t count = 0;
    std::int32_t k = 0;
    std::uint32_t u = 0;
    std::int64_t big = 0;
    Shape shape;
};

/// A random launch of a kernel.
struct Call {
    Call(Dice& dice, const RandomKernel& kernel);

    /// Changes the scalar that a loop around this call would change.
    void vary(Dice& dice);

    [[nodiscard]] clsched::Range range() const;
    /// The work-items along a dimension, with any padding.
    [[nodiscard]] std::int64_t launched(unsigned dimension) const;
    [[nodiscard]] std::string describe() const;

    unsigned dimensions;
    Triple size{1, 1, 1};
    Triple offset{};
    /// If neither the range nor the kernel gives it, it is one that a scheduler might choose.
    Triple group{1, 1, 1};
    bool gives_group;
    bool knows_group;
    bool is_padded;
    /// Negative to leave it to the scheduler.
    int split_axis;
    /// The second array is the first.
    bool is_aliased;
    Scalars scalars;

private:
    int varied_;
};

} // namespace soundness
