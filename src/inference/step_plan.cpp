#include "inference/step_plan.hpp"

#include "inference/choosing.hpp"
#include "support/tuning.hpp"
#include "work/access.hpp"
#include "work/data_object.hpp"
#include "work/geometry.hpp"
#include "work/slicing.hpp"
#include "work/source.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::inference {
namespace {

using detail::Access;
using detail::ArrayArgument;
using detail::Mode;

/// What the source's text alone shows. Declarations are trusted, so that streams keep their speed.
std::vector<Choice> choose_by_text(const detail::Step& step, const std::string& failure) {
    const work::Source& source = *step.kernel->source;
    const work::KernelSurvey& survey = source.survey.of_kernel(step.kernel->name);
    const bool knows_parameters = survey.parameters.size() == step.arguments.size();
    const auto is_written = [&](const ArrayArgument& array, std::size_t argument) {
        return array.mode == Mode::bare
                   ? !array.is_read_only &&
                         !(knows_parameters && survey.parameters[argument].is_read_only)
                   : array.mode != Mode::in && array.mode != Mode::whole;
    };
    std::vector<Choice> choices;
    work::for_each_array({&step, 1}, [&](const ArrayArgument& array, work::ArgumentIndex where) {
        Choice& choice = choices.emplace_back(as_declared(array, where.argument));
        if (array.mode != Mode::bare) {
            return;
        }
        bool meets_a_declaration = false;
        work::for_each_array({&step, 1}, [&](const ArrayArgument& other, work::ArgumentIndex at) {
            const bool is_same = work::identity_of(other) == work::identity_of(array);
            choice.is_written |= is_same && array.count > 0 && is_written(other, at.argument);
            meets_a_declaration |= is_same && other.mode != Mode::bare;
        });
        choice.is_changed = true;
        choice.split.mode = choice.is_written ? Mode::shared : Mode::whole;
        choice.whole.mode = choice.is_written ? Mode::inout : Mode::in;
        // Merged byte by byte, two devices' writes to one number could make a third.
        const bool is_untyped = array.element.category == detail::Category::raw_byte;
        const bool may_tear =
            (array.element.size > 1 || is_untyped) &&
            (survey.casts_pointers || array.element.category == detail::Category::record ||
             (is_untyped && knows_parameters && !survey.parameters[where.argument].has_numbers));
        choice.must_stay_whole =
            choice.is_written &&
            (may_tear || !knows_parameters || survey.has_volatile || meets_a_declaration ||
             array.arrangement || !source.variables.empty() ||
             survey.may_use_atomics_on(where.argument, step.arguments.size()));
        choice.reason = "the kernel has no analysis: " + failure;
    });
    return choices;
}

double cost_of(const Choice& choice, const ArrayArgument& array, double indices) {
    // Whole arrays go to each of a few devices, and shared ones are compared and merged as well.
    constexpr double copies = 4;
    constexpr double merged_copies = 12;
    /// Rectangles travel more slowly than one run, and take more memory.
    constexpr double for_planes = 1.5;
    const auto bytes = static_cast<double>(work::bytes_of(array));
    if (choice.must_stay_whole) {
        return static_cast<double>(work::far);
    }
    if (!choice.slicing || choice.slicing->block == 0) {
        return choice.rows ? bytes : bytes * (choice.is_written ? merged_copies : copies);
    }
    const region::Slicing& slicing = *choice.slicing;
    const double run =
        (indices * static_cast<double>(slicing.block_bytes) / static_cast<double>(slicing.block)) +
        (tuning::typical_chunks * static_cast<double>(slicing.halo_before + slicing.halo_after));
    return run * static_cast<double>(slicing.planes) * (slicing.planes > 1 ? for_planes : 1) *
           (choice.split.mode == Mode::inout ? 2 : 1);
}

/// Fills in what follows from the choices.
void sum_up(AxisPlan& plan, const detail::Step& step, const Launch& launch, unsigned axis,
            bool is_analysed) {
    const auto indices = static_cast<double>(launch.grid.size.at(axis));
    const Choice* worst = nullptr;
    for (const Choice& choice : plan.choices) {
        plan.cost += cost_of(choice, *launch.array(choice.argument), indices);
        plan.must_stay_whole |= choice.must_stay_whole;
        const bool falls_back =
            choice.is_changed && !choice.reason.empty() && !choice.rows &&
            (choice.must_stay_whole || choice.split.mode == Mode::shared || !is_analysed);
        worst = falls_back && (worst == nullptr || choice.must_stay_whole) ? &choice : worst;
    }
    // Few work-groups cannot be shared out evenly.
    const double units =
        indices / static_cast<double>(std::max<std::uint64_t>(launch.group.at(axis), 1));
    plan.cost = (plan.cost + 1) * (units < 2 ? 1e6 : 1 + (tuning::typical_chunks / units));
    if (worst != nullptr) {
        plan.fallback = std::make_shared<std::string>(
            fmt::format("kernel '{}' {}, because of argument {}: {}", step.kernel->name,
                        worst->must_stay_whole ? "runs unsplit" : "has whole arrays on each device",
                        worst->argument + 1, worst->reason));
    }
}

bool are_alike(const Declaration& a, const Declaration& b) {
    const auto numbers = [](const Declaration& own) {
        const detail::Arrangement parts =
            own.arrangement ? *own.arrangement : detail::Arrangement{};
        return std::tuple(own.mode, own.written_piece, own.stride, own.per_group, own.halo_before,
                          own.halo_after, parts.shift, parts.skip, parts.planes, parts.pitch,
                          parts.has_short_plane);
    };
    return numbers(a) == numbers(b);
}

} // namespace

Declaration Declaration::of(const ArrayArgument& array) {
    // A reduction's operation is the application's, and must not outlive its job.
    return {array.mode,       array.stride,      array.per_group, array.halo_before,
            array.halo_after, array.arrangement, nullptr};
}

void Declaration::apply_to(ArrayArgument& array) const {
    array.mode = mode;
    array.stride = stride;
    array.per_group = per_group;
    array.halo_before = halo_before;
    array.halo_after = halo_after;
    array.arrangement = arrangement;
    array.reducer = reducer;
    array.written_piece = written_piece;
    if (reducer && array.element.category == detail::Category::raw_byte) {
        array.count = work::bytes_of(array) / reduced_size;
        array.element.size = reduced_size;
    }
}

bool StepPlan::holds_for(const detail::Step& step) const {
    return std::ranges::all_of(scalars, [&](const Scalar& scalar) {
        const Bounds now = scalar.read(step);
        return now.empty() == scalar.bounds.empty() && scalar.bounds.contains(now);
    });
}

bool StepPlan::decides_as(const StepPlan& other) const {
    const auto agree = [](const Choice& a, const Choice& b) {
        return are_alike(a.split, b.split) && are_alike(a.whole, b.whole) && a.rows == b.rows &&
               a.must_stay_whole == b.must_stay_whole;
    };
    return std::ranges::equal(axes, other.axes, [&](const auto& a, const auto& b) {
        return a && b ? !a->objection && !b->objection &&
                            std::ranges::equal(a->choices, b->choices, agree)
                      : !a && !b;
    });
}

std::optional<region::Slicing> slicing_for(const ArrayArgument& array, const Range& range,
                                           unsigned axis, const work::Sizes& group) {
    if (!detail::is_sliced(array.mode)) {
        return region::Slicing{};
    }
    work::BoundTask task;
    static_cast<work::Grid&>(task) = work::grid_of(range);
    task.split_axis = axis;
    work::Step& step = task.steps.emplace_back();
    step.group = group;
    work::Signature signature;
    signature.required_group = group;
    step.signature = {std::shared_ptr<void>(), &signature};
    const detail::Arrangement& parts = work::arrangement_of(array);
    work::Image image{
        .dimensions = parts.image_dimensions, .size = parts.image_size, .channels = 1};
    if (image.dimensions > 0) {
        std::uint64_t pixels = 1;
        for (const std::uint64_t side : image.size) {
            pixels = product_up_to(pixels, side, work::far);
        }
        image.channel_bytes = work::bytes_of(array) / std::max<std::uint64_t>(pixels, 1);
    }
    if (task.all().empty() ||
        (image.dimensions > 0 && (image.bytes() == 0 || image.row_bytes() < array.element.size))) {
        return std::nullopt;
    }
    try {
        work::check_arrangement(array);
        return work::slicing_of(array, image.dimensions > 0 ? &image : nullptr, range, task, step);
    } catch (const work::Mismatch&) {
        return std::nullopt;
    }
}

std::shared_ptr<StepPlan> plan_step(const Knowledge& knowledge, const detail::Step& step,
                                    const Range& range, Ask ask, const Machine& machine,
                                    std::vector<Scalar> scalars, std::int64_t fuel) {
    const auto plan = std::make_shared<StepPlan>();
    const std::span variants(knowledge.variants);
    Launch launch(step, range, variants.empty() ? work::Sizes{} : variants.front().required_group);
    launch.scalars = std::move(scalars);
    launch.fuel = fuel;
    // Binding refuses a call that is none of these.
    const bool is_sane =
        !variants.empty() && variants.front().parameters.size() == step.arguments.size() &&
        std::ranges::max(launch.largest) < work::far && std::ranges::max(launch.group) <= mib;
    std::optional<Evidence> evidence;
    if (is_sane && !launch.grid.all().empty()) {
        evidence.emplace(variants, launch);
        for (const summary::Parameter& parameter : variants.front().parameters) {
            plan->names.push_back(parameter.name);
        }
    }
    plan->ask = ask;
    plan->is_analysed = evidence.has_value();
    plan->group = launch.group;
    for (unsigned axis = 0; axis < launch.grid.dimensions; ++axis) {
        const unsigned usual = ask == Ask::whole ? 0 : Access::split_axis(range);
        if (axis != usual && (ask != Ask::any_axis || launch.grid.size.at(axis) < 2)) {
            continue;
        }
        AxisPlan& own = plan->axes.at(axis).emplace();
        if (evidence) {
            choose({variants, launch, *evidence, range, axis, ask != Ask::whole, machine}, own);
        } else {
            own.choices = choose_by_text(step, knowledge.failure);
        }
        if (ask == Ask::whole) {
            continue;
        }
        for (Choice& choice : own.choices) {
            ArrayArgument array = *launch.array(choice.argument);
            choice.split.apply_to(array);
            choice.slicing = slicing_for(array, range, axis, launch.group);
        }
        sum_up(own, step, launch, axis, plan->is_analysed);
        own.fallback = evidence || variants.empty() ? own.fallback : nullptr;
    }
    plan->scalars = std::move(launch.scalars);
    plan->expressions = fuel - launch.fuel;
    return plan;
}

} // namespace clsched::inference
