#pragma once

#include "inference/linear.hpp"
#include "summary/summary.hpp"
#include "support/tuning.hpp"
#include "work/bound_task.hpp"

#include <clsched/range.hpp>

namespace clsched::inference {

/// An integer in a value argument, and what an evaluation has taken it to be.
struct Scalar {
    std::uint32_t argument = 0;
    std::uint32_t offset = 0;
    unsigned bits = 0;
    summary::Parameter parameter;
    /// Empty if the argument does not tell.
    Bounds bounds;

    /// Its one value in this step, taken as signed.
    [[nodiscard]] Bounds read(const detail::Step& step) const;
};

/// One step over one range: all that a kernel's expressions are evaluated with.
struct Launch {
    Launch(const detail::Step& call, const Range& range, const work::Sizes& required_group);

    /// Null for any other argument.
    [[nodiscard]] const detail::ArrayArgument* array(std::size_t argument) const {
        return std::get_if<detail::ArrayArgument>(&step.arguments[argument]);
    }
    [[nodiscard]] bool knows_groups() const { return group[0] != 0; }
    /// Notes that the result depends on it.
    Bounds scalar(std::uint32_t argument, const summary::Parameter& parameter, std::uint32_t offset,
                  unsigned bits);

    const detail::Step& step;
    /// Its `size` is the least that may be launched, and `largest` the most. They differ if the
    /// padding is not known yet.
    work::Grid grid;
    work::Sizes largest{};
    /// Zeros if it is chosen later.
    work::Sizes group{};
    /// The arguments that share memory with one that the kernel may write.
    std::vector<bool> changing;
    /// One that is here beforehand may have wider bounds, to find what holds for all of them.
    std::vector<Scalar> scalars;
    /// How many more expressions may be evaluated. Past that, addresses are unknown.
    std::int64_t fuel = tuning::expressions_evaluated;
};

} // namespace clsched::inference
