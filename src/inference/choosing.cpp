#include "inference/choosing.hpp"

#include "inference/reducers.hpp"
#include "support/tuning.hpp"
#include "work/element_layout.hpp"
#include "work/footprints.hpp"
#include "work/geometry.hpp"
#include "work/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace clsched::inference {
namespace {

using detail::ArrayArgument;
using detail::Mode;

/// It says which way the data goes, and leaves its slices to the range.
bool is_unmodified(const ArrayArgument& array) {
    const detail::Arrangement& parts = work::arrangement_of(array);
    return (array.mode == Mode::in || array.mode == Mode::out || array.mode == Mode::inout) &&
           array.stride == 0 && array.halo_before == 0 && array.halo_after == 0 &&
           parts.shift == 0 && parts.planes == 1 && parts.pitch == 0 && !parts.rows;
}

bool is_read_only(const ArrayArgument& array) {
    return array.mode == Mode::bare ? array.is_read_only : !work::writes(array.mode);
}

class Chooser {
public:
    Chooser(const Situation& situation, AxisPlan& plan)
        : at_(situation), launch_(situation.launch), evidence_(situation.evidence), plan_(plan) {}

    void run() {
        work::for_each_array({&launch_.step, 1}, [&](const ArrayArgument& array, auto where) {
            plan_.choices.push_back(as_declared(array, where.argument));
            all_bytes_ += static_cast<double>(work::bytes_of(array));
        });
        std::set<std::size_t> done;
        for (const Choice& choice : plan_.choices) {
            if (!done.contains(choice.argument)) {
                const Aliases aliases = aliases_of(static_cast<std::uint32_t>(choice.argument));
                done.insert(aliases.begin(), aliases.end());
                decide(aliases);
            }
        }
    }

private:
    [[nodiscard]] const ArrayArgument& array(std::size_t argument) const {
        return *launch_.array(argument);
    }
    [[nodiscard]] const ArrayArgument& array(const Aliases& aliases) const {
        return array(aliases.front());
    }
    [[nodiscard]] bool all(const Aliases& aliases, const auto& test) const {
        return std::ranges::all_of(aliases, [&](std::size_t own) { return test(array(own)); });
    }
    Choice& choice_for(std::size_t argument) {
        return *std::ranges::find(plan_.choices, argument, &Choice::argument);
    }
    [[nodiscard]] bool is_constant(std::size_t argument) const {
        return at_.variants.front().parameters[argument].kind == summary::Parameter::Kind::constant;
    }
    [[nodiscard]] std::optional<region::Slicing> slicing_of(const ArrayArgument& own) const {
        return slicing_for(own, at_.range, at_.axis, launch_.group);
    }
    void object(std::size_t argument, std::string text) {
        if (!plan_.objection) {
            plan_.objection =
                std::make_shared<detail::Objection>(detail::Objection{argument, std::move(text)});
        }
    }

    /// Arguments that only read one array need not agree on its slices.
    [[nodiscard]] Aliases aliases_of(std::uint32_t argument) const {
        Aliases found;
        for (std::uint32_t i = 0; i < launch_.changing.size(); ++i) {
            if (i == argument ||
                (launch_.changing[argument] && launch_.array(i) != nullptr &&
                 work::identity_of(array(i)) == work::identity_of(array(argument)))) {
                found.push_back(i);
            }
        }
        return found;
    }

    void decide(const Aliases& aliases) {
        const bool has_bare = !all(aliases, [](const auto& own) { return own.mode != Mode::bare; });
        const bool is_checked = at_.split && at_.machine.checks && !has_bare;
        if (array(aliases).count > 0 && !is_checked && all(aliases, is_read_only)) {
            object_to_writes(aliases);
        }
        const bool is_open = all(
            aliases, [](const auto& own) { return own.mode == Mode::bare || is_unmodified(own); });
        if (has_bare) {
            Choice choice = infer(aliases);
            if (!is_open && choice.is_written) {
                choice.must_stay_whole = true;
                choice.whole.mode = Mode::inout;
                choice.reason =
                    "it is also passed with a declaration, and one of the two is written";
            }
            object_to_overrun(aliases);
            adopt(aliases, choice);
        } else if (array(aliases).count == 0) {
            object_to_overrun(aliases);
        } else if (at_.split && !is_constant(aliases.front())) {
            if (!is_open || !review(aliases, is_checked)) {
                object_to_straying(is_checked ? Aliases() : aliases);
            }
            choice_for(aliases.front()).is_const_output =
                aliases.size() == 1 && array(aliases).mode == Mode::out &&
                at_.variants.front().parameters[aliases.front()].is_const;
        }
    }

    void adopt(const Aliases& aliases, const Choice& choice) {
        for (const std::uint32_t argument : aliases) {
            if (array(argument).mode == Mode::bare || is_unmodified(array(argument))) {
                Choice& own = choice_for(argument) = choice;
                own.argument = argument;
                // Two views of one array may differ in their elements, or one be an image.
                if (array(argument).element.size != array(aliases).element.size ||
                    (argument != aliases.front() &&
                     (array(argument).arrangement || array(aliases).arrangement))) {
                    own.must_stay_whole = true;
                    own.whole.arrangement = array(argument).arrangement;
                    own.reason = "it is also passed as another type";
                }
            }
        }
    }

    /// For declarations without modifiers. False if they must stand although they are not proved.
    bool review(const Aliases& aliases, bool is_checked) {
        const std::optional<region::Slicing> slicing = slicing_of(array(aliases));
        if (slicing && is_checked) {
            return true;
        }
        for (const Basis basis : slicing ? evidence_.bases() : std::span<const Basis>()) {
            const Conduct& conduct = evidence_.conduct(aliases, basis);
            if (stays_inside(usage_of(aliases, conduct, basis), *slicing)) {
                upload_if_needed(aliases, conduct, *slicing);
                return true;
            }
        }
        // Binding then says that its size does not suit the range.
        if (!slicing && evidence_.overrun(aliases)) {
            return true;
        }
        const Choice choice = infer(aliases);
        if (!fits(choice, array(aliases))) {
            return false;
        }
        // Binding may then find the cause, such as a lack of padding.
        if (!object_to_overrun(aliases)) {
            adopt(aliases, choice);
        }
        return true;
    }

    /// An `out` that is read, or not all written, would give other results than a plain launch.
    void upload_if_needed(const Aliases& aliases, const Conduct& conduct,
                          const region::Slicing& slicing) {
        if (all(aliases, [](const auto& own) { return own.mode == Mode::out; }) &&
            !is_overwritten(aliases, conduct, slicing)) {
            Choice choice = as_declared(array(aliases), 0);
            choice.is_changed = true;
            choice.split.mode = choice.whole.mode = Mode::inout;
            adopt(aliases, choice);
        }
    }

    [[nodiscard]] bool fits(const Choice& choice, const ArrayArgument& own) const {
        const work::CommonLimits& limits = at_.machine.limits;
        const std::uint64_t bytes = work::bytes_of(own);
        const bool has_planes = choice.split.arrangement && choice.split.arrangement->planes > 1;
        if (detail::is_sliced(choice.split.mode) && !choice.must_stay_whole && !has_planes) {
            return true;
        }
        return bytes <= limits.largest_allocation &&
               (choice.is_written ? all_bytes_ <= 0.75 * static_cast<double>(limits.memory)
                                  : bytes <= limits.memory / 2);
    }

    [[nodiscard]] Usage usage_of(const Aliases& aliases, const Conduct& conduct,
                                 Basis basis) const {
        return {launch_, array(aliases), conduct.cases,
                basis,   at_.axis,       conduct.writes && !all(aliases, is_read_only)};
    }

    /// Whether the launch writes all that its chunks would download, and needs none of it.
    bool is_overwritten(const Aliases& aliases, const Conduct& conduct,
                        const region::Slicing& slicing) {
        const region::Interval bytes =
            region::AccessMap{{{}, 0, work::bytes_of(array(aliases))}, slicing}.slice(
                {0, launch_.largest.at(at_.axis)});
        return !conduct.reads && evidence_.fills(aliases, {bytes.begin, Wide{bytes.end} - 1});
    }

    Choice infer(const Aliases& aliases) {
        Choice choice = as_declared(array(aliases), 0);
        choice.is_changed = true;
        choice.split.mode = Mode::whole;
        choice.whole.mode = Mode::in;
        if (array(aliases).count == 0) {
            choice.is_written = false;
            return choice;
        }
        const Basis first = evidence_.bases().front();
        const Conduct& conduct = evidence_.conduct(aliases, first);
        choice.is_written = usage_of(aliases, conduct, first).is_written;
        if (choice.is_written) {
            choice.whole.mode = is_overwritten(aliases, conduct, {}) ? Mode::out : Mode::inout;
        }
        const std::string obstacle = obstacle_to_splitting();
        if (!at_.split || !obstacle.empty()) {
            choice.must_stay_whole = at_.split;
            choice.reason = obstacle;
        } else if (std::ranges::any_of(aliases,
                                       [&](std::size_t own) { return is_constant(own); })) {
            choice.must_stay_whole = choice.is_written;
        } else if (!slice(aliases, choice)) {
            fall_back(aliases, conduct, choice);
        }
        return choice;
    }

    [[nodiscard]] std::string obstacle_to_splitting() const {
        for (const summary::Kernel& kernel : at_.variants) {
            if (!kernel.assembly.empty()) {
                return kernel.assembly + ": inline assembly may do anything";
            }
        }
        return "";
    }

    bool slice(const Aliases& aliases, Choice& choice) {
        std::optional<ArrayArgument> best;
        region::Slicing slicing;
        for (const Basis basis : evidence_.bases()) {
            std::optional<ArrayArgument> own =
                fit(usage_of(aliases, evidence_.conduct(aliases, basis), basis));
            if (own) {
                own->mode = Mode::in;
            }
            if (const auto found = own ? slicing_of(*own) : std::nullopt) {
                best = std::move(own);
                slicing = *found;
                break;
            }
        }
        if (best) {
            choice.split = Declaration::of(*best);
        }
        if (best && choice.is_written) {
            const Conduct& conduct = evidence_.conduct(aliases, evidence_.bases().front());
            choice.split.mode =
                choice.whole.mode == Mode::out || is_overwritten(aliases, conduct, slicing)
                    ? Mode::out
                    : Mode::inout;
        }
        return best.has_value();
    }

    void fall_back(const Aliases& aliases, const Conduct& conduct, Choice& choice) {
        const auto unknown = std::ranges::find_if(
            conduct.cases, [](const Case& own) { return !own.unknown_place.empty(); });
        if (unknown != conduct.cases.end()) {
            choice.reason =
                fmt::format("{}: its index {}", unknown->unknown_place, describe(unknown->cause));
            choice.rows = find_rows(aliases, *unknown);
        } else if (!conduct.cases.empty() &&
                   std::ranges::all_of(conduct.cases, [&](const Case& own) {
                       return own.rates.at(at_.axis) == 0 &&
                              own.begin.coefficient_of(at_.axis) == 0;
                   })) {
            choice.reason = fmt::format("{}: its index does not follow dimension {}",
                                        conduct.cases.back().place, at_.axis);
        } else if (!conduct.cases.empty()) {
            choice.reason = fmt::format(
                "{}: no slices hold what each chunk {}", conduct.cases.back().place,
                choice.is_written ? "writes, and reads, apart from the others" : "reads");
        }
        if (!choice.is_written) {
            return;
        }
        choice.split.mode = Mode::shared;
        choice.split.written_piece = static_cast<std::uint8_t>(conduct.written_piece);
        if (!conduct.synchronising_place.empty()) {
            reduce(array(aliases), conduct, choice);
        } else if (array(aliases).arrangement) {
            choice.must_stay_whole = true;
            choice.reason += ", and an image cannot be merged";
        }
    }

    void reduce(const ArrayArgument& own, const Conduct& conduct, Choice& choice) const {
        std::uint64_t items = 1;
        for (const std::uint64_t side : launch_.grid.size) {
            items = product_up_to(items, side, work::far);
        }
        const auto size = static_cast<std::size_t>(conduct.combined_size);
        const bool has_such_numbers = own.element.category == detail::Category::raw_byte
                                          ? size != 0 && work::bytes_of(own) % size == 0
                                          : size == own.element.size;
        // A twin would have to know that its array is a private one.
        choice.split.reducer =
            has_such_numbers && !launch_.step.code ? reducer_for(conduct.combine, size) : nullptr;
        choice.split.reduced_size = static_cast<std::uint8_t>(size);
        const bool pays =
            work::bytes_of(own) <=
                std::max(tuning::small_reduction, items / tuning::items_for_each_byte_reduced) &&
            (own.object == nullptr || items >= tuning::items_for_reducing_a_buffer);
        choice.split.mode = Mode::reduction;
        choice.must_stay_whole = !choice.split.reducer || !pays;
        choice.rows.reset();
        if (!choice.must_stay_whole) {
            choice.reason = "";
        } else if (choice.split.reducer) {
            choice.reason = fmt::format("{}: adding up each chunk's atomics would cost more than "
                                        "splitting gains",
                                        conduct.synchronising_place);
        } else {
            choice.reason = fmt::format("{}: work-groups may communicate through it, by atomics, "
                                        "volatile accesses or an unknown function",
                                        conduct.synchronising_place);
        }
    }

    std::optional<RaggedRows> find_rows(const Aliases& aliases, const Case& example) {
        std::set<std::uint32_t> sources;
        for (const Load& load : example.loads) {
            if (example.begin.coefficient_of(load.symbol) != 0 || example.loads.size() == 2) {
                sources.insert(load.argument);
            }
        }
        for (const std::uint32_t offsets :
             array(aliases).arrangement ? decltype(sources)() : sources) {
            for (const Basis basis : evidence_.bases()) {
                const Conduct conduct =
                    evidence_.conduct(aliases, {.basis = basis, .offsets = offsets});
                if (const auto rows = fit_rows(usage_of(aliases, conduct, basis), offsets)) {
                    return rows;
                }
            }
        }
        return std::nullopt;
    }

    void object_to_writes(const Aliases& aliases) {
        for (const std::uint32_t argument : aliases) {
            if (const std::string_view place = evidence_.write_through(argument); !place.empty()) {
                object(argument,
                       fmt::format("{} writes it, but it {}", place,
                                   array(argument).mode == Mode::bare
                                       ? "is const or read-only; pass memory that may be written"
                                       : "was passed as read-only; pass it bare, or as an output"));
            }
        }
    }

    /// Kernels often read a little past an edge, and then ignore what they have read.
    bool object_to_overrun(const Aliases& aliases) {
        const ArrayArgument& own = array(aliases);
        const Wide bytes = work::bytes_of(own);
        const std::optional<Witness> found = evidence_.overrun(aliases);
        const Bounds tolerated{-bytes / 8, bytes + (bytes / 8)};
        if (!found ||
            (bytes > 0 && !found->is_written && tolerated.contains({found->byte, found->byte}))) {
            return false;
        }
        const char* verb = found->is_written ? "writes" : "reads";
        const char* unit = work::is_plain_bytes(own.element) ? "byte" : "element";
        object(aliases.front(),
               bytes == 0
                   ? fmt::format("{} {} it, but it is null or empty", found->place, verb)
                   : fmt::format("{} {} {} {}, but its {}s are 0 to {}; correct the range, the "
                                 "kernel's bounds or the array's size",
                                 found->place, verb, unit,
                                 static_cast<std::int64_t>(floor_of(found->byte, own.element.size)),
                                 unit, own.count - 1));
        return true;
    }

    void object_to_straying(const Aliases& aliases) {
        // No chunk is shorter than a work-group.
        const std::uint64_t extent = launch_.grid.unpadded.at(at_.axis);
        const std::uint64_t group = launch_.knows_groups() ? launch_.group.at(at_.axis)
                                                           : work::longest_chosen_group(extent);
        const std::uint64_t first = extent / group / 2 * group;
        for (const std::uint32_t argument : extent / group > 1 ? aliases : Aliases()) {
            const std::optional<region::Slicing> slicing = slicing_of(array(argument));
            const std::optional<Witness> found =
                slicing && slicing->block != 0
                    ? evidence_.stray(argument, *slicing, at_.axis, {first, first + group})
                    : std::nullopt;
            if (found) {
                object(argument,
                       fmt::format(
                           "{} {} element {} for indices {} to {}, outside the slice that "
                           "was declared for them; pass it bare, or correct its stride, its "
                           "halo or its other modifiers",
                           found->place, found->is_written ? "writes" : "reads",
                           static_cast<std::int64_t>(found->byte / array(argument).element.size),
                           first, first + group - 1));
            }
        }
    }

    const Situation& at_;
    const Launch& launch_;
    Evidence& evidence_;
    AxisPlan& plan_;
    double all_bytes_ = 0;
};

} // namespace

Choice as_declared(const ArrayArgument& array, std::size_t argument) {
    Choice choice;
    choice.argument = argument;
    choice.split = choice.whole = Declaration::of(array);
    choice.is_written = array.mode != Mode::bare && work::writes(array.mode);
    return choice;
}

void choose(const Situation& situation, AxisPlan& plan) {
    Chooser(situation, plan).run();
}

std::string_view describe(summary::Cause cause) {
    using enum summary::Cause;
    switch (cause) {
    case memory: return "is read from memory";
    case real: return "comes from a floating-point number";
    case loop: return "changes in a loop that cannot be counted";
    case call: return "comes from a built-in function";
    case jump: return "follows a goto into a loop";
    case escape: return "is lost, as the pointer is stored, converted or passed on";
    case overflow: return "may overflow";
    case group: return "depends on the work-group, which the range does not give";
    default: return "is not linear in the ids";
    }
}

} // namespace clsched::inference
