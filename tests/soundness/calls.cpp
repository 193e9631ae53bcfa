#include "calls.hpp"

#include <fmt/ranges.h>

namespace soundness {

Call::Call(Dice& dice, const RandomKernel& kernel)
    : dimensions(kernel.dimensions), gives_group(dice.percent(45)),
      knows_group(gives_group || kernel.required_group[0] != 0), is_padded(dice.percent(20)),
      split_axis(dice.percent(25) ? dice.between(0, static_cast<int>(dimensions) - 1) : -1),
      is_aliased(dice.percent(10)), varied_(dice.between(0, 6)) {
    const bool has_offset = dice.percent(25);
    const int most_groups = std::array{13, 5, 3}.at(dimensions - 1);
    for (unsigned d = 0; d < dimensions; ++d) {
        const std::int64_t required = kernel.required_group.at(d);
        group.at(d) = required != 0 ? required : dice.between(1, dimensions == 1 ? 8 : 3);
        size.at(d) = group.at(d) * dice.between(1, most_groups);
        size.at(d) -= is_padded ? dice.between(0, static_cast<int>(group.at(d)) - 1) : 0;
        offset.at(d) = has_offset ? dice.between(0, 5) : 0;
    }

    const auto about = [&](std::int64_t usual) {
        return static_cast<std::int32_t>(usual + (dice.percent(20) ? dice.between(-3, 3) : 0));
    };
    scalars.n = about(size[0] + offset[0]);
    scalars.m = about(size[1] + offset[1]);
    scalars.count = about(scalars.n * (size[1] + offset[1]) * (size[2] + offset[2]));
    scalars.k = dice.percent(85) ? dice.between(1, 6) : dice.between(-4, 20);
    scalars.u = dice.pick({0U, 1U, 3U, 7U, 200U, 0x80000000U, 0xfffffffeU});
    scalars.big = dice.pick<std::int64_t>({0, 2, 5, -1, -7, 0x100000001, INT64_MAX, INT64_MIN});
    scalars.shape = {dice.between(0, 5), dice.between(-2, 9)};
    // No launch here is long enough for its ids to wrap, but it can start near where they do.
    if (dice.percent(6)) {
        offset[0] += dice.pick<std::int64_t>({120, 250, 32760, 0x7ffffff8, 0xfffffff8});
    }
}

void Call::vary(Dice& dice) {
    const int change = dice.pick({1, 1, 1, 2, -1, -3, 9});
    switch (varied_) {
    case 0: scalars.n += change; break;
    case 1: scalars.count += change; break;
    case 2: scalars.u += change; break;
    case 3: scalars.shape.x += change; break;
    default: scalars.k += change;
    }
}

clsched::Range Call::range() const {
    using clsched::Range;
    Range result =
        std::array{Range(size[0]), Range(size[0], size[1]), Range(size[0], size[1], size[2])}
            .at(dimensions - 1)
            .offset(offset[0], offset[1], offset[2]);
    result = gives_group ? result.local(group[0], group[1], group[2]) : result;
    result = is_padded ? result.padded() : result;
    return split_axis >= 0 ? result.split(split_axis) : result;
}

std::int64_t Call::launched(unsigned dimension) const {
    const std::int64_t side = group.at(dimension);
    return (size.at(dimension) + side - 1) / side * side;
}

std::string Call::describe() const {
    return fmt::format("range {} in {} dimensions, offset {}, {} group {}{}, split {}{}\n"
                       "n {}, m {}, count {}, k {}, u {}, big {}, shape {} {}",
                       size, dimensions, offset, gives_group ? "given" : "chosen", group,
                       is_padded ? ", padded" : "", split_axis, is_aliased ? ", b is a" : "",
                       scalars.n, scalars.m, scalars.count, scalars.k, scalars.u, scalars.big,
                       scalars.shape.x, scalars.shape.y);
}

} // namespace soundness
