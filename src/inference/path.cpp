#include "inference/path.hpp"

#include "work/data_object.hpp"

#include <algorithm>

// NOLINTBEGIN(misc-no-recursion): expressions nest, to a checked depth.

namespace clsched::inference {

using summary::Op;

unsigned Decisions::choose(unsigned count) {
    if (next_ == made_.size()) {
        made_.emplace_back(0, count);
    }
    return made_[next_++].first;
}

bool Decisions::advance() {
    next_ = 0;
    while (!made_.empty() && ++made_.back().first == made_.back().second) {
        made_.pop_back();
    }
    return !made_.empty();
}

Path::Path(const summary::Kernel& kernel, Launch& launch, const Question& question, Detail detail,
           Decisions& decisions)
    : kernel_(kernel), launch_(launch), question_(question), detail_(detail),
      decisions_(decisions) {
    constexpr Wide longest_group = 1 << 20;
    const work::Sizes& size = question.certain ? launch.grid.size : launch.largest;
    const bool by_groups = question.basis == Basis::groups;
    for (unsigned d = 0; d < 3; ++d) {
        Symbol id{true};
        id.rates.at(d) = 1;
        Bounds own{0, Wide{divide_up(size.at(d), by_groups ? launch.group.at(d) : 1)} - 1};
        if (question.pinned && question.pinned->first == d) {
            own = {question.pinned->second, question.pinned->second};
        }
        add_symbol(own, id);
    }
    for (unsigned d = 0; d < 3; ++d) {
        const Wide most = std::min<Wide>(size.at(d), longest_group);
        add_symbol({0, (by_groups ? launch.group.at(d) : most) - 1}, {by_groups});
    }
    for (unsigned d = 0; d < 6 && !launch.knows_groups(); ++d) {
        const Wide extent = launch.largest.at(d % 3);
        add_symbol(d < 3 ? Bounds{0, extent - 1} : Bounds{1, std::min(extent, longest_group)}, {});
    }
}

Case Path::follow(const summary::Access& access) && {
    assume(question_.certain ? access.trigger : access.guard, true);
    Form begin = interpret(access.offset, true);
    Form size = interpret(access.size, true);
    const detail::ArrayArgument& array = *launch_.array(access.parameter);
    if (const detail::Arrangement& own = work::arrangement_of(array); own.image_dimensions > 0) {
        const Wide pixels = Wide{own.image_size[0]} * own.image_size[1] * own.image_size[2];
        const Wide pixel = std::min<Wide>(work::bytes_of(array) / std::max<Wide>(pixels, 1), 16);
        begin = begin * pixel;
        size = size * pixel;
    }
    Case found;
    found.rates = rates_of(begin);
    found.is_certain = question_.certain && state_.is_certain && size.terms.empty() &&
                       std::ranges::all_of(begin.terms, [&](const Term& term) {
                           return state_.symbols[term.symbol].is_free;
                       });
    found.place = kernel_.places[access.place];
    if (const Symbol* symbol = first_unknown_in(begin + size)) {
        const std::uint32_t place = symbol->origin->place;
        found.unknown_place = place == 0 ? found.place : kernel_.places[place];
        found.cause = symbol->cause;
    }
    found.end = begin + size;
    found.begin = std::move(begin);
    found.system = std::move(state_.system);
    found.conditions = std::move(state_.conditions);
    found.loads = std::move(state_.loads);
    return found;
}

Form Path::add_symbol(Bounds bounds, Symbol symbol) {
    state_.symbols.push_back(symbol);
    return Form::of(state_.system.add_symbol(bounds));
}

Form Path::unknown(const Node& node, Cause cause, std::optional<Bounds> bounds) {
    return add_symbol(bounds.value_or(Bounds::of_type(node.bits, true)),
                      {.origin = &node, .cause = cause});
}

Form Path::derived(const Node& node, const Form& source, Bounds bounds) {
    const Symbol* first = first_unknown_in(source);
    return first != nullptr ? unknown(*first->origin, first->cause, bounds)
                            : unknown(node, Cause::operation, bounds);
}

const Path::Symbol* Path::first_unknown_in(const Form& form) const {
    for (const Term& term : form.terms) {
        if (state_.symbols[term.symbol].origin != nullptr) {
            return &state_.symbols[term.symbol];
        }
    }
    return nullptr;
}

std::array<double, 3> Path::rates_of(const Form& form) const {
    std::array<double, 3> rates{};
    for (const Term& term : form.terms) {
        for (unsigned d = 0; d < 3; ++d) {
            rates.at(d) +=
                static_cast<double>(term.coefficient) * state_.symbols[term.symbol].rates.at(d);
        }
    }
    return rates;
}

Bounds Path::bounds(const Form& form) const {
    const Bounds found = state_.system.bounds(form);
    if (found.empty()) {
        throw Infeasible();
    }
    return found;
}

std::optional<Wide> Path::constant_in(const Form& form) const {
    const Bounds found = state_.system.rough_bounds(form);
    return found.low == found.high ? std::optional(found.low) : std::nullopt;
}

/// For a condition, which some work-items may fail, and not for a fact about a new symbol.
void Path::require(const Form& not_negative) {
    if (state_.system.rough_bounds(not_negative).low >= 0) {
        return;
    }
    if (bounds(not_negative).high < 0) {
        throw Infeasible();
    }
    for (const Term& term : not_negative.terms) {
        state_.is_certain &= state_.symbols[term.symbol].is_free;
    }
    if (std::optional<Form> kept = state_.system.require(not_negative)) {
        state_.conditions.push_back(std::move(*kept));
    }
}

void Path::assume(NodeId id, bool holds) {
    const Nesting nesting(depth_, launch_);
    const Node& node = kernel_.nodes[id];
    const auto by_value = [&] {
        const Form bit = interpret(id, false);
        require(holds ? bit - 1 : bit * -1);
    };
    if (state_.values.contains(id)) {
        by_value();
        return;
    }
    if (node.op == Op::bit_and || node.op == Op::bit_or) {
        assume_either(node, holds);
    } else if (node.op == Op::bit_xor && kernel_.nodes[node.operands[1]].op == Op::constant) {
        assume(node.operands[0], holds == (kernel_.nodes[node.operands[1]].value == 0));
    } else if (node.op == Op::less_signed || node.op == Op::less_unsigned) {
        require(slack_of(node, holds));
    } else if (node.op == Op::equal && holds) {
        const Form difference = slack_of(node, holds);
        require(difference);
        require(difference * -1);
    } else if (node.op == Op::equal) {
        assume_unequal(slack_of(node, holds));
    } else if (node.op == Op::counted) {
        const Counter counter = counter_of(static_cast<std::size_t>(node.value));
        state_.symbols[counter.symbol].is_free = counter.is_bounded;
        state_.is_certain &= counter.is_bounded;
    } else {
        by_value();
    }
    state_.values[id] = holds ? 1 : 0;
}

/// The alternatives overlap, since only a condition that the kernel has evaluated means anything.
void Path::assume_either(const Node& node, bool holds) {
    if (holds == (node.op == Op::bit_and)) {
        assume(node.operands[0], holds);
        assume(node.operands[1], holds);
    } else if (detail_ == Detail::conditions) {
        assume(node.operands[decisions_.choose(2)], holds);
    } else {
        state_.is_certain = false;
    }
}

void Path::assume_unequal(const Form& difference) {
    const Bounds known = bounds(difference);
    if (known.low >= 0 || known.high <= 0) {
        require((known.low >= 0 ? difference : difference * -1) - 1);
    } else if (detail_ == Detail::conditions && first_unknown_in(difference) == nullptr) {
        require((decisions_.choose(2) == 0 ? difference : difference * -1) - 1);
    } else {
        state_.is_certain = false;
    }
}

/// What is not negative if an ordering comes out so. For an equality, the difference.
Form Path::slack_of(const Node& comparison, bool holds) {
    const bool is_signed = comparison.op != Op::less_unsigned;
    const Form a = interpret(comparison.operands[0], is_signed);
    const Form b = interpret(comparison.operands[1], is_signed);
    return holds && comparison.op != Op::equal ? b - a - 1 : a - b;
}

Path::Counter Path::counter_of(std::size_t loop) {
    if (const auto known = state_.counters.find(loop); known != state_.counters.end()) {
        return known->second;
    }
    const SymbolId symbol = add_symbol(Bounds::of_type(64, false), {}).terms.front().symbol;
    state_.counters[loop] = {symbol, false};
    for (const NodeId comparison : kernel_.loops[loop]) {
        State before = state_;
        if (bound_by(comparison, loop, symbol)) {
            return state_.counters[loop] = {symbol, true};
        }
        state_ = std::move(before);
    }
    state_.symbols[symbol] = {.origin = &kernel_.nodes.front(), .cause = Cause::loop};
    return {symbol, false};
}

/// By induction: nothing wraps in the first pass, nor in any pass after one that met the
/// comparison.
bool Path::bound_by(NodeId comparison, std::size_t loop, SymbolId counter) {
    const bool holds = kernel_.nodes[comparison].op != Op::bit_xor;
    const Node& node = kernel_.nodes[holds ? comparison : kernel_.nodes[comparison].operands[0]];
    proofs_.push_back({loop, counter, {}, false});
    Form slack = slack_of(node, holds);
    const Proof proof = std::move(proofs_.back());
    proofs_.pop_back();
    if (node.op == Op::equal) {
        // A count that must hit its end exactly.
        slack = slack.coefficient_of(counter) > 0 ? slack * -1 : slack;
        const Wide step = -slack.coefficient_of(counter);
        const Form first = slack.without(counter);
        if (step == 0 || bounds(first).low < 0 || first.constant % step != 0 ||
            !first.divided_by(step).second.terms.empty()) {
            return false;
        }
        slack = slack - step;
    }
    const Wide fall = -slack.coefficient_of(counter);
    if (proof.is_void || fall <= 0) {
        return false;
    }
    const Wide last = std::max<Wide>(floor_of(bounds(slack.without(counter)).high, fall) + 1, 0);
    System later = state_.system;
    later[counter] = {1, last};
    if (last > 0) {
        later.require(slack + fall);
    }
    if (last > 0 && !std::ranges::all_of(proof.claims, [&](const auto& claim) {
            return claim.second.contains(later.bounds(claim.first));
        })) {
        return false;
    }
    state_.system[counter] = {0, last};
    if (node.op == Op::equal) {
        // Passes beyond the end meet the comparison too, and would be taken for certain.
        state_.system.require(slack + fall);
    }
    for (const auto& [form, type] : proof.claims) {
        state_.system.require(form - type.low);
        state_.system.require(type.high - form);
    }
    return true;
}

Path::Proof* Path::proof_in(const Form& form) {
    const auto found = std::ranges::find_if(
        proofs_, [&](const Proof& proof) { return form.coefficient_of(proof.counter) != 0; });
    return found == proofs_.end() ? nullptr : &*found;
}

} // namespace clsched::inference

// NOLINTEND(misc-no-recursion)
