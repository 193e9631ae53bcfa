#include "inference/resolution.hpp"

#include "region/region_map.hpp"
#include "work/access.hpp"
#include "work/footprints.hpp"
#include "work/geometry.hpp"
#include "work/numbers.hpp"

#include <algorithm>

namespace clsched::inference {
namespace {

using detail::Access;
using detail::ArrayArgument;
using detail::Mode;

Ask ask_for(const Range& range, work::Steps steps, Analyses& analyses, Hooks& hooks) {
    const Machine& machine = analyses.machine();
    bool has_bare = false;
    bool is_tied = Access::has_given_split(range) ||
                   Access::size(range).at(Access::split_axis(range)) > work::longest_launch;
    bool is_resident = true;
    std::uint64_t bytes = 0;
    work::for_each_array(steps, [&](const ArrayArgument& array, auto /*where*/) {
        has_bare |= array.mode == Mode::bare;
        is_tied |= detail::is_sliced(array.mode);
        is_resident &= array.object != nullptr || array.count == 0;
        bytes = std::min(bytes + work::bytes_of(array), work::far);
    });
    const bool has_code =
        std::ranges::any_of(steps, [](const auto& own) { return own.code != nullptr; });
    if (!has_bare || is_tied || has_code) {
        return Ask::given_axis;
    }
    const bool fits =
        bytes <= std::min(machine.limits.memory / 2, machine.limits.largest_allocation);
    if (fits && std::ranges::all_of(steps, [&](const detail::Step& step) {
            return analyses.is_beneath_planning(step, range);
        })) {
        return Ask::whole;
    }
    if (!is_resident || machine.checks || !fits) {
        return Ask::any_axis;
    }
    // On one device, slices of Buffers would neither share the work nor hide a transfer.
    const auto is_dear = [&](const detail::Step& step) { return analyses.is_dear_to_split(step); };
    return machine.devices == 1 ||
                   (std::ranges::any_of(steps, is_dear) && !hooks.is_worth_splitting(range, steps))
               ? Ask::whole
               : Ask::any_axis;
}

std::size_t mentions_of(const ArrayArgument& array, work::Steps steps) {
    std::size_t count = 0;
    work::for_each_array(steps, [&](const ArrayArgument& other, auto /*where*/) {
        count += work::identity_of(other) == work::identity_of(array) ? 1U : 0U;
    });
    return count;
}

/// Nothing unless they rise, and stay within the array and within what the analysis has assumed.
std::optional<detail::RowOffsets> read_offsets(const ArrayArgument& offsets, const RaggedRows& rows,
                                               std::uint64_t count) {
    const std::uint64_t all = work::bytes_of(offsets) / rows.offset_size;
    detail::RowOffsets found;
    found.reserve(std::min(count, all));
    // The analysis has assumed it of the whole array, which the kernel may read anywhere.
    for (std::uint64_t i = 0; i < all; ++i) {
        const std::int64_t next = std::get<std::int64_t>(work::load_number(
            {0, detail::Category::signed_integer, rows.offset_size},
            static_cast<const std::byte*>(offsets.data) + (i * rows.offset_size)));
        const bool is_used = i >= rows.first && found.size() < count;
        if (next < 0 || next > largest_row_offset ||
            (is_used && !found.empty() && std::cmp_less(next, found.back()))) {
            return std::nullopt;
        }
        if (is_used) {
            found.push_back(static_cast<std::uint64_t>(next));
        }
    }
    // A range that is rounded up has empty rows at its end.
    if (found.empty() || count > (2 * found.size()) + kib) {
        return std::nullopt;
    }
    found.resize(count, found.back());
    return found;
}

std::shared_ptr<const detail::RowOffsets> offsets_for(const StepPlan& plan,
                                                      const ArrayArgument& offsets,
                                                      const RaggedRows& rows, std::uint64_t count) {
    region::Region source = work::region_of(offsets);
    source.begin += rows.first * rows.offset_size;
    const std::scoped_lock lock(plan.rows_mutex);
    if (offsets.object == nullptr || plan.rows_source != source || !plan.rows ||
        plan.rows->size() != count) {
        std::optional<detail::RowOffsets> found = read_offsets(offsets, rows, count);
        if (!found) {
            return nullptr;
        }
        if (!plan.rows || *plan.rows != *found) {
            plan.rows = std::make_shared<const detail::RowOffsets>(std::move(*found));
        }
        plan.rows_source = source;
    }
    return plan.rows;
}

} // namespace

Resolution::Resolution(Analyses& analyses, Hooks& hooks, Range& range,
                       std::span<detail::Step> steps, bool split)
    : is_split_(split) {
    const Ask ask = split ? ask_for(range, steps, analyses, hooks) : Ask::whole;
    is_split_ = ask != Ask::whole;
    for (std::size_t i = 0; i < steps.size(); ++i) {
        const detail::Step& step = steps[i];
        const auto is_array = [](const auto& own) {
            return std::holds_alternative<ArrayArgument>(own);
        };
        if (step.kernel->source->form != work::Source::Form::kernels ||
            std::ranges::none_of(step.arguments, is_array)) {
            continue;
        }
        // Two references, so that `std::function` need not allocate.
        const auto where = std::tie(step, range);
        const auto on_miss = [&hooks, &where] {
            hooks.before_analysing(get<0>(where), get<1>(where));
        };
        if (auto plan = analyses.plan(step, step.range ? *step.range : range, ask, on_miss)) {
            plans_.resize(steps.size());
            plans_[i] = std::move(plan);
        }
    }
    if (plans_.empty() || !is_split_) {
        return;
    }
    axis_ = Access::split_axis(range);
    if (ask == Ask::any_axis) {
        choose_axis(range);
    }
    for (std::size_t i = 0; i < plans_.size(); ++i) {
        is_split_ &= plan_of(i) == nullptr || !plan_of(i)->must_stay_whole;
    }
    if (is_split_) {
        apply(steps, true);
        read_rows(hooks, range, steps);
        separate_phases(steps);
    }
}

const AxisPlan* Resolution::plan_of(std::size_t step) const {
    return plans_.empty() || !plans_[step] ? nullptr : &*plans_[step]->axes.at(axis_);
}

void Resolution::choose_axis(Range& range) {
    double least = INFINITY;
    for (unsigned axis = 3; axis-- > 0;) {
        double cost = 0;
        for (const std::shared_ptr<const StepPlan>& plan : plans_) {
            if (plan) {
                cost += plan->axes.at(axis) ? plan->axes.at(axis)->cost : INFINITY;
            }
        }
        // Steps over the same Buffers should agree where they can, so the last axis is preferred.
        if (cost < 0.8 * least) {
            least = cost;
            axis_ = axis;
        }
    }
    Access::set_split_axis(range, axis_);
}

void Resolution::apply(std::span<detail::Step> steps, bool split) const {
    for (std::size_t i = 0; i < plans_.size(); ++i) {
        const AxisPlan* plan = plan_of(i);
        if (plan == nullptr) {
            continue;
        }
        steps[i].objection = plan->objection;
        for (const Choice& choice : plan->choices) {
            auto& array = std::get<ArrayArgument>(steps[i].arguments[choice.argument]);
            // Binding refuses an output that no step can write, if it is left as it was declared.
            if (choice.is_changed && (!choice.is_const_output || mentions_of(array, steps) > 1)) {
                (split ? choice.split : choice.whole).apply_to(array);
                array.is_inferred = plans_[i]->is_analysed;
            }
        }
    }
}

void Resolution::keep_whole(std::span<detail::Step> steps) const {
    apply(steps, false);
    for (std::size_t i = 0; i < plans_.size(); ++i) {
        steps[i].starts_phase = false;
    }
}

void Resolution::read_rows(Hooks& hooks, const Range& range, std::span<detail::Step> steps) const {
    const auto is_settled = [&](const ArrayArgument& offsets) {
        bool is_written = false;
        work::for_each_array(steps, [&](const ArrayArgument& array, auto /*where*/) {
            is_written |= work::writes(array.mode) &&
                          work::identity_of(array).overlaps(work::identity_of(offsets));
        });
        return !is_written && offsets.mode != Mode::scratch &&
               !(offsets.object != nullptr ? offsets.object->may_have_changed.load()
                                           : hooks.has_writer(work::region_of(offsets)));
    };
    for (std::size_t i = 0; i < plans_.size(); ++i) {
        for (const Choice& choice :
             plans_[i] ? std::span(plan_of(i)->choices) : std::span<const Choice>()) {
            if (!choice.rows) {
                continue;
            }
            const RaggedRows& rows = *choice.rows;
            const auto& offsets = std::get<ArrayArgument>(steps[i].arguments[rows.argument]);
            auto& array = std::get<ArrayArgument>(steps[i].arguments[choice.argument]);
            const std::uint64_t extent = Access::size(range).at(axis_);
            const std::uint64_t count = rows.per_group
                                            ? divide_up(extent, plans_[i]->group.at(axis_))
                                            : Access::offset(range).at(axis_) + extent;
            // Padding would add rows that are not among these.
            const bool has_all =
                !Access::padded(range) ||
                work::bytes_of(offsets) / rows.offset_size <= rows.first + count + 1;
            const auto own = has_all && is_settled(offsets)
                                 ? offsets_for(*plans_[i], offsets, rows, count + 1)
                                 : nullptr;
            if (own && product_up_to(own->back(), rows.stride, work::far) <= array.count) {
                array.mode = choice.is_written ? Mode::inout : Mode::in;
                array.stride = rows.stride;
                array.per_group = rows.per_group;
                detail::rearrange(array).rows = own;
            }
        }
    }
}

/// Steps share a phase only if each chunk has the same slices of whatever any of them writes.
void Resolution::separate_phases(std::span<detail::Step> steps) const {
    struct Use {
        region::Region array;
        /// Null unless it is known to be cut so.
        const region::Slicing* slicing = nullptr;
        bool is_uneven = false;
        bool is_written = false;
        bool is_changed = false;
    };
    const auto joined = [](Use a, const Use& b) {
        a.is_uneven |= a.array != b.array || a.slicing == nullptr || b.slicing == nullptr ||
                       *a.slicing != *b.slicing;
        a.is_written |= b.is_written;
        a.is_changed |= b.is_changed;
        return a;
    };
    region::RegionMap<Use> earlier;
    for (std::size_t i = 0; steps.size() > 1 && i < steps.size(); ++i) {
        std::vector<Use> uses;
        work::for_each_array(steps.subspan(i, 1), [&](const ArrayArgument& array, auto /*where*/) {
            const Choice* choice = plans_[i] ? &plan_of(i)->choices[uses.size()] : nullptr;
            const bool is_cut = choice != nullptr && choice->slicing && choice->slicing->block != 0;
            uses.push_back({work::identity_of(array), is_cut ? &*choice->slicing : nullptr, false,
                            work::writes(array.mode), choice != nullptr && choice->is_changed});
        });
        for (const Use& use : uses) {
            earlier.read(use.array, [&](const region::Region&, const Use& other) {
                const Use both = joined(other, use);
                steps[i].starts_phase |= both.is_uneven && both.is_written && both.is_changed;
            });
        }
        if (steps[i].starts_phase) {
            earlier = {};
        }
        for (const Use& use : uses) {
            earlier.update(use.array, [&](const region::Region&, Use& other) {
                other = other.array.empty() ? use : joined(other, use);
            });
        }
    }
}

std::shared_ptr<const std::string> Resolution::fallback() const {
    for (std::size_t i = 0; i < plans_.size(); ++i) {
        if (const AxisPlan* plan = plan_of(i); plan != nullptr && plan->fallback) {
            return plan->fallback;
        }
    }
    return nullptr;
}

} // namespace clsched::inference
