#include "inference/explanation.hpp"

#include "work/access.hpp"
#include "work/data_object.hpp"
#include "work/sharing.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::inference {
namespace {

/// As the call would declare it.
std::string declaration_of(const detail::ArrayArgument& array, const std::string& name) {
    constexpr std::array modes{"in",      "out",    "inout",  "whole", "reduction",
                               "scratch", "shared", "append", "bare"};
    const detail::Arrangement& parts = work::arrangement_of(array);
    std::string text = fmt::format("{}({})", modes.at(static_cast<std::size_t>(array.mode)), name);
    if (array.stride != 0) {
        text += fmt::format(".{}({})", array.per_group ? "per_group" : "stride", array.stride);
    }
    if (array.halo_before != 0 || array.halo_after != 0) {
        text += fmt::format(".halo({}, {})", array.halo_before, array.halo_after);
    }
    text += parts.shift != 0 ? fmt::format(".shift({})", parts.shift) : "";
    if (parts.planes > 1) {
        text += fmt::format(".planes({}, {})", parts.planes,
                            parts.pitch != 0 ? parts.pitch : array.count / parts.planes);
    }
    text += parts.has_short_plane ? ", of which the last is short" : "";
    text += parts.rows ? ".rows(offsets)" : "";
    return parts.skip != 0 ? fmt::format("{}, shifted back by {}", text, parts.skip) : text;
}

std::string line_for(const detail::ArrayArgument& array, std::size_t argument, const StepPlan* step,
                     const AxisPlan* plan) {
    const Choice* choice = nullptr;
    std::string name = "x";
    if (plan != nullptr) {
        choice = &*std::ranges::find(plan->choices, argument, &Choice::argument);
        name = step->names.empty() ? name : step->names[argument];
    }
    std::string text = fmt::format("  argument {}: {}", argument + 1, declaration_of(array, name));
    if (choice == nullptr || !choice->is_changed) {
        text += ", as declared";
    } else if (!choice->reason.empty() && !work::arrangement_of(array).rows) {
        text += "; " + choice->reason;
    }
    if (plan != nullptr && plan->objection && plan->objection->argument == argument) {
        text += "; the job would be refused: " + plan->objection->text;
    }
    return text + '\n';
}

} // namespace

std::string explain(const Resolution& resolution, const Range& range, std::span<detail::Step> steps,
                    const work::CommonLimits& limits) {
    const bool is_split = resolution.is_split() &&
                          (!work::has_shared(steps) || work::sharing_of(range, steps, limits) !=
                                                           work::Sharing::must_stay_whole);
    if (!is_split) {
        resolution.keep_whole(steps);
    }
    std::string text = "The job runs unsplit, on one device.\n";
    if (is_split) {
        text = fmt::format(
            "The job is split along dimension {}{}.\n", detail::Access::split_axis(range),
            work::has_shared(steps) ? ", wherever that gains more than merging costs" : "");
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
        text += steps[i].starts_phase ? "Once all chunks have come this far:\n" : "";
        text += steps[i].kernel->name + '\n';
        work::for_each_array(steps.subspan(i, 1), [&](const auto& array,
                                                      work::ArgumentIndex where) {
            text += line_for(array, where.argument, resolution.step_plan(i), resolution.plan_of(i));
        });
    }
    return text;
}

} // namespace clsched::inference
