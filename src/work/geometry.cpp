#include "work/geometry.hpp"

#include "work/access.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace clsched::work {
namespace {

using detail::Access;

/// Large enough for any GPU to run at full speed, and small enough for all of them to accept.
constexpr std::uint64_t usual_group = 256;
/// NVIDIA's limit in the third dimension.
constexpr std::uint64_t tallest_group = 64;
/// A job with fewer pieces than this could not be balanced finely.
constexpr std::uint64_t enough_units = 256;
constexpr std::uint64_t longest_range = std::numeric_limits<std::uint64_t>::max() - longest_launch;

std::string show(const Sizes& sizes, unsigned dimensions) {
    std::string text = std::to_string(sizes[0]);
    for (unsigned d = 1; d < 3; ++d) {
        if (d < dimensions || sizes.at(d) > 1) {
            text += fmt::format(" x {}", sizes.at(d));
        }
    }
    return text;
}

[[noreturn]] void refuse(const Step& step, const std::string& why) {
    throw Error(errc::invalid_argument, step.signature->title() + ": " + why);
}

bool is_set(const Sizes& group) {
    return group[0] != 0;
}

std::uint64_t largest_divisor(std::uint64_t value, std::uint64_t most) {
    while (value % most != 0) {
        --most;
    }
    return most;
}

Sizes choose_group(const BoundTask& task, const GeometryLimits& limits, bool must_divide) {
    std::uint64_t room = std::min(usual_group, limits.largest_group);
    for (const Step& step : task.steps) {
        room = std::clamp<std::uint64_t>(step.signature->largest_group, 1, room);
    }
    if (std::ranges::all_of(task.steps,
                            [](const Step& step) { return step.signature->is_function; })) {
        room = 1;
    }
    Sizes group{1, 1, 1};
    for (unsigned d = 0; d < task.dimensions; ++d) {
        const std::uint64_t size = std::max<std::uint64_t>(task.unpadded.at(d), 1);
        std::uint64_t most = std::min({room, size, d == 0 ? room : tallest_group});
        if (d == task.split_axis && limits.split) {
            most = std::clamp<std::uint64_t>(std::min(size / enough_units, limits.longest_grain), 1,
                                             most);
        }
        // Powers of two where possible: PoCL compiles the kernel again for each new size.
        const std::uint64_t power = std::bit_floor(most);
        group.at(d) = must_divide && size % power != 0 ? largest_divisor(size, most) : power;
        room /= group.at(d);
    }
    return group;
}

void check_group(const Step& step, const BoundTask& task, bool padded) {
    const Sizes& required = step.signature->required_group;
    const std::string group = show(step.group, task.dimensions);
    if (is_set(required) && required != step.group) {
        refuse(step,
               fmt::format("its reqd_work_group_size is {}, but the range's local size is {}; "
                           "make them equal, or leave .local() out",
                           show(required, task.dimensions), group));
    }
    for (unsigned d = 0; d < 3; ++d) {
        if (step.group.at(d) > (d < task.dimensions ? longest_launch / kib : 1)) {
            refuse(step, d < task.dimensions
                             ? fmt::format("no device runs work-groups of {}; use a smaller local "
                                           "size",
                                           group)
                             : fmt::format("the local size {} has more dimensions than the range "
                                           "{}; give both the same number",
                                           group, show(task.unpadded, task.dimensions)));
        }
        if (!padded && task.unpadded.at(d) % step.group.at(d) != 0) {
            refuse(step, fmt::format("the local size {} does not divide the range {}; choose one "
                                     "that does, or add .padded() if the kernel checks its bounds",
                                     group, show(task.unpadded, task.dimensions)));
        }
    }
}

void check_range(const BoundTask& task) {
    std::uint64_t items = 1;
    for (unsigned d = 0; d < task.dimensions; ++d) {
        items = product_up_to(items, task.unpadded.at(d), longest_range + 1);
        if (items > longest_range ||
            (d != task.split_axis && task.unpadded.at(d) > longest_launch)) {
            refuse(task.steps.front(),
                   fmt::format("the range {} is too large: only its last dimension may pass 2^30, "
                               "and all together may reach 2^64 - 2^30",
                               show(task.unpadded, task.dimensions)));
        }
    }
    for (unsigned d = 0; d < 3; ++d) {
        if (task.offset.at(d) > (d < task.dimensions ? longest_range - task.unpadded.at(d) : 0)) {
            refuse(task.steps.front(),
                   fmt::format("the offset {} {} the range {}", show(task.offset, 3),
                               d < task.dimensions ? "leaves no room below 2^64 - 2^30 for"
                                                   : "has more dimensions than",
                               show(task.unpadded, task.dimensions)));
        }
    }
}

void choose_for_all(const Range& range, const GeometryLimits& limits, BoundTask& task) {
    static_cast<Grid&>(task) = grid_of(range);
    check_range(task);
    const bool padded = Access::padded(range);
    const Sizes& given = Access::local(range);

    // Steps that ask for nothing follow the first that does, so that per_group means one thing.
    Sizes shared = given;
    for (const Step& step : task.steps) {
        shared = is_set(shared) ? shared : step.signature->required_group;
    }
    const bool chosen_here = !is_set(shared);
    if (chosen_here && (limits.split || padded || task.size.at(task.split_axis) > longest_launch)) {
        const bool may_leave_a_tail = limits.ignores_groups && task.dimensions == 1;
        shared = choose_group(task, limits, !padded && !may_leave_a_tail);
    }

    Sizes multiple{1, 1, 1};
    for (Step& step : task.steps) {
        const Sizes& required = step.signature->required_group;
        step.group = is_set(required) && !is_set(given) ? required : shared;
        if (!chosen_here) {
            check_group(step, task, padded);
        }
        for (unsigned d = 0; d < 3 && is_set(step.group); ++d) {
            multiple.at(d) = std::lcm(multiple.at(d), step.group.at(d));
        }
    }
    for (unsigned d = 0; d < task.dimensions && padded; ++d) {
        task.size.at(d) = round_up(task.size.at(d), multiple.at(d));
    }
    task.indices = task.all();
    task.grain = limits.split ? multiple.at(task.split_axis)
                              : std::max<std::uint64_t>(task.indices.size(), 1);
}

} // namespace

Grid grid_of(const Range& range) {
    return {Access::dimensions(range), Access::split_axis(range), Access::size(range),
            Access::size(range), Access::offset(range)};
}

std::uint64_t longest_chosen_group(std::uint64_t extent) {
    return std::bit_floor(std::clamp<std::uint64_t>(extent / enough_units, 1, usual_group));
}

Sizes group_that_divides(const BoundTask& task, std::uint64_t largest) {
    GeometryLimits limits;
    limits.largest_group = largest;
    limits.split = false;
    return choose_group(task, limits, true);
}

void choose_geometry(const Range& range, Steps steps, const GeometryLimits& limits,
                     BoundTask& task) {
    if (std::ranges::none_of(steps,
                             [](const detail::Step& step) { return step.range != nullptr; })) {
        choose_for_all(range, limits, task);
        return;
    }
    // Each step is taken as a task of its own, and the largest stands for the job.
    std::uint64_t most = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
        BoundTask alone;
        alone.steps.push_back(task.steps[i]);
        choose_for_all(steps[i].range ? *steps[i].range : range, limits, alone);
        task.steps[i].group = alone.steps.front().group;
        task.steps[i].grid = std::make_shared<const Grid>(alone);
        if (alone.items_in(alone.indices) > most) {
            most = alone.items_in(alone.indices);
            static_cast<Grid&>(task) = *task.steps[i].grid;
            task.indices = alone.indices;
            task.grain = alone.grain;
        }
    }
}

std::uint64_t items_of(const Range& range) {
    const auto& size = detail::Access::size(range);
    return product_up_to(product_up_to(size[0], size[1], far), size[2], far);
}

} // namespace clsched::work
