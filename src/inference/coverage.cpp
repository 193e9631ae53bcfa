#include "inference/coverage.hpp"

#include <algorithm>

namespace clsched::inference {
namespace {

/// A run of bytes, repeated along any number of axes.
struct Lattice {
    struct Axis {
        Wide stride = 0;
        Wide count = 0;

        friend auto operator<=>(const Axis&, const Axis&) = default;
    };

    /// Takes into the run each axis along which the copies touch.
    void simplify() {
        std::ranges::sort(axes);
        std::vector<Axis> left;
        for (const Axis& axis : axes) {
            if (left.empty() && axis.stride <= run) {
                run += axis.stride * (axis.count - 1);
            } else if (!left.empty() && axis.stride % left.back().stride == 0 &&
                       axis.stride <= left.back().stride * left.back().count) {
                left.back().count += axis.stride / left.back().stride * (axis.count - 1);
            } else {
                left.push_back(axis);
            }
        }
        axes = std::move(left);
    }

    [[nodiscard]] Bounds ends() const {
        Wide last = start + run - 1;
        for (const Axis& axis : axes) {
            last += axis.stride * (axis.count - 1);
        }
        return {start, last};
    }

    std::vector<Axis> axes;
    Wide start = 0;
    Wide run = 1;
};

/// Applies a condition on the address itself, as `i < n` is in a grid-stride loop. False for
/// others.
bool clip(Lattice& starts, const Form& address, const Form& condition) {
    if (address.terms.empty() || condition.terms.empty() || starts.run > 1 ||
        starts.axes.size() != 1) {
        return false;
    }
    const Wide factor = address.terms.front().coefficient / condition.terms.front().coefficient;
    const Form limit = address - (condition * factor);
    if (!limit.terms.empty()) {
        return false;
    }
    Lattice::Axis& axis = starts.axes.front();
    if (factor < 0) {
        axis.count = std::min(axis.count, floor_of(limit.constant - starts.start, axis.stride) + 1);
    } else {
        const Wide before =
            std::max<Wide>(ceiling_of(limit.constant - starts.start, axis.stride), 0);
        starts.start += before * axis.stride;
        axis.count -= before;
    }
    return axis.count > 0;
}

std::optional<Lattice> lattice_of(const Case& access) {
    const Wide size = (access.end - access.begin).constant;
    if (!access.is_certain || size <= 0) {
        return std::nullopt;
    }
    // With a run of zero the axes only merge with each other, which leaves the starts.
    Lattice lattice{{}, access.system.rough_bounds(access.begin).low, 0};
    for (const Term& term : access.begin.terms) {
        if (const Bounds own = access.system[term.symbol]; own.low < own.high) {
            lattice.axes.push_back({magnitude(term.coefficient), own.high - own.low + 1});
        }
    }
    lattice.simplify();
    for (const Form& condition : access.conditions) {
        if (access.system.rough_bounds(condition).low < 0 &&
            !clip(lattice, access.begin, condition)) {
            return std::nullopt;
        }
    }
    lattice.run = size;
    lattice.simplify();
    return lattice;
}

} // namespace

Bounds certain_ends(const Case& access) {
    const std::optional<Lattice> lattice = lattice_of(access);
    return lattice ? lattice->ends() : no_values;
}

bool covers(std::span<const Case> accesses, Bounds bytes) {
    std::vector<Lattice> all;
    for (const Case& access : accesses) {
        if (std::optional<Lattice> lattice = lattice_of(access)) {
            all.push_back(std::move(*lattice));
        }
    }
    // Members of a struct merge into elements, those into rows, and so on.
    for (std::size_t count = 0; count != all.size();) {
        count = all.size();
        std::ranges::sort(all, {},
                          [](const Lattice& own) { return std::tie(own.axes, own.start); });
        std::vector<Lattice> merged;
        for (const Lattice& next : all) {
            Lattice* last = merged.empty() ? nullptr : &merged.back();
            if (last != nullptr && last->axes == next.axes &&
                next.start <= last->start + last->run) {
                last->run = std::max(last->run, next.start + next.run - last->start);
            } else {
                merged.push_back(next);
            }
        }
        all = std::move(merged);
        std::ranges::for_each(all, &Lattice::simplify);
    }
    return std::ranges::any_of(
        all, [&](const Lattice& own) { return own.axes.empty() && own.ends().contains(bytes); });
}

} // namespace clsched::inference
