#pragma once

// What becomes of one step's arrays, in a split job and in a whole one.

#include "inference/fitting.hpp"
#include "inference/machine.hpp"
#include "support/tuning.hpp"
#include "work/call_shape.hpp"
#include "work/mismatch.hpp"

#include <mutex>

namespace clsched::inference {

struct Knowledge {
    /// One for each way in which the preprocessor may go. Without any, `failure` says why.
    std::vector<summary::Kernel> variants;
    std::string failure;
};

/// How a job may be cut.
enum class Ask : std::uint8_t { whole, given_axis, any_axis };

/// What a declaration says, without the memory.
struct Declaration {
    static Declaration of(const detail::ArrayArgument& array);
    void apply_to(detail::ArrayArgument& array) const;

    detail::Mode mode = detail::Mode::whole;
    std::uint64_t stride = 0;
    bool per_group = false;
    std::uint64_t halo_before = 0;
    std::uint64_t halo_after = 0;
    std::shared_ptr<const detail::Arrangement> arrangement;
    std::shared_ptr<detail::Reducer> reducer;
    std::uint8_t written_piece = 0;
    /// The size of the integers that `reducer` combines, and so of an untyped array's elements.
    std::uint8_t reduced_size = 0;
};

struct Choice {
    std::size_t argument = 0;
    /// Otherwise the call's own declaration stands, which is then in `split` and `whole`.
    bool is_changed = false;
    Declaration split;
    Declaration whole;
    /// That of `split`. Nothing if binding will refuse it.
    std::optional<region::Slicing> slicing;
    /// Better than `split`, if the offsets can be read when the job is submitted.
    std::optional<RaggedRows> rows;
    bool is_written = false;
    bool must_stay_whole = false;
    /// It is declared `out`, for a const pointer.
    bool is_const_output = false;
    /// What stopped a better choice.
    std::string reason;
};

struct AxisPlan {
    /// One for each array.
    std::vector<Choice> choices;
    /// About the bytes that it moves.
    double cost = 0;
    bool must_stay_whole = false;
    std::shared_ptr<const detail::Objection> objection;
    /// For `Report::note`. Null if each array is sliced, or only read.
    std::shared_ptr<const std::string> fallback;
};

struct StepPlan {
    [[nodiscard]] bool holds_for(const detail::Step& step) const;
    [[nodiscard]] bool decides_as(const StepPlan& other) const;

    /// A whole job's plan is the first.
    std::array<std::optional<AxisPlan>, 3> axes;
    bool is_analysed = false;
    /// Its parameters', if it is.
    std::vector<std::string> names;
    /// The launch's work-group, if that is known.
    work::Sizes group{};
    /// How many were evaluated to make it.
    std::int64_t expressions = 0;

    // What it holds for.
    Ask ask = Ask::whole;
    work::CallShape shape;
    std::vector<Scalar> scalars;
    bool resists_widening = false;
    /// How many plans before it were for the same shape, and other scalars.
    std::size_t forerunners = 0;

    /// The latest offsets of its ragged rows, and the Buffer that they came from. Equal offsets
    /// are then one object, by which binding knows its own plan again.
    mutable std::mutex rows_mutex;
    mutable std::shared_ptr<const detail::RowOffsets> rows;
    mutable region::Region rows_source;
};

/// `scalars` and `fuel` are as in `Launch`.
std::shared_ptr<StepPlan> plan_step(const Knowledge& knowledge, const detail::Step& step,
                                    const Range& range, Ask ask, const Machine& machine,
                                    std::vector<Scalar> scalars,
                                    std::int64_t fuel = tuning::expressions_evaluated);

/// As binding will find it. Nothing if that would refuse the array.
std::optional<region::Slicing> slicing_for(const detail::ArrayArgument& array, const Range& range,
                                           unsigned axis, const work::Sizes& group);

} // namespace clsched::inference
