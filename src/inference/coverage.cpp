#include "inference/coverage.hpp"

#include <algorithm>
#include <utility>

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

/// The form's values. With a run of zero, axes only merge with each other.
Lattice values_of(const Form& form, const System& system) {
    Lattice lattice{{}, system.rough_bounds(form).low, 0};
    for (const Term& term : form.terms) {
        if (const Bounds own = system[term.symbol]; own.low < own.high) {
            lattice.axes.push_back({magnitude(term.coefficient), own.high - own.low + 1});
        }
    }
    lattice.simplify();
    return lattice;
}

/// Gives the sum that a condition limits a symbol of its own, as `i` in a grid-stride loop, in the
/// address and the other conditions. False unless the sum has no gaps, and they all take it whole.
bool absorb(Form condition, std::vector<Form>& forms, System& system) {
    const Wide least = -std::exchange(condition.constant, 0);
    const Lattice values = values_of(condition, system);
    if (values.axes.size() != 1 || values.axes.front().stride != 1) {
        return false;
    }
    const Bounds all = system.rough_bounds(condition);
    const SymbolId sum = system.add_symbol({std::max(all.low, least), all.high});
    for (Form& form : forms) {
        const Term first = condition.terms.front();
        const Wide factor = form.coefficient_of(first.symbol) / first.coefficient;
        form = form - (condition * factor) + Form::of(sum, factor);
        if (std::ranges::any_of(condition.terms, [&](const Term& term) {
                return form.coefficient_of(term.symbol) != 0;
            })) {
            return false;
        }
    }
    return !system[sum].empty();
}

std::optional<Lattice> lattice_of(const Case& access) {
    const Wide size = (access.end - access.begin).constant;
    if (!access.is_certain || size <= 0) {
        return std::nullopt;
    }
    System system = access.system;
    // The address, and then the conditions that are still to be met.
    std::vector<Form> forms{access.begin};
    std::ranges::copy_if(access.conditions, std::back_inserter(forms),
                         [&](const Form& own) { return system.rough_bounds(own).low < 0; });
    while (forms.size() > 1) {
        const Form condition = std::move(forms.back());
        forms.pop_back();
        if (system.rough_bounds(condition).low < 0 && !absorb(condition, forms, system)) {
            return std::nullopt;
        }
    }
    Lattice lattice = values_of(forms.front(), system);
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
