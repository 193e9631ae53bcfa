// The part of `Path` that finds each node's form.

#include "inference/path.hpp"
#include "work/data_object.hpp"

#include <algorithm>
#include <bit>

// NOLINTBEGIN(misc-no-recursion): expressions nest, to a checked depth.

namespace clsched::inference {
namespace {

using summary::Op;

Wide wrapped(Wide number, unsigned bits) {
    const Wide period = Wide{1} << bits;
    return number - (floor_of(number + (period / 2), period) * period);
}

/// The congruent form with the smallest numbers.
Form wrapped(const Form& form, unsigned bits) {
    Form result(wrapped(form.constant, bits));
    for (const Term& term : form.terms) {
        if (const Wide coefficient =
                bits == 1 ? term.coefficient & 1 : wrapped(term.coefficient, bits);
            coefficient != 0) {
            result.terms.push_back({term.symbol, coefficient});
        }
    }
    return result;
}

bool is_power_of_two(Wide number) {
    return number > 0 && (number & (number - 1)) == 0;
}

} // namespace

Form Path::value(NodeId id) {
    if (const auto known = state_.values.find(id); known != state_.values.end()) {
        return known->second;
    }
    const Nesting nesting(depth_, launch_);
    const Node& node = kernel_.nodes[id];
    Form form = wrapped(compute(id), node.bits);
    // An image's pixels take up to 16 bytes.
    if (std::ranges::any_of(form.terms, [](const Term& term) {
            return magnitude(term.coefficient) > largest_coefficient / 16;
        })) {
        if (Proof* proof = proof_in(form)) {
            proof->is_void = true;
        }
        form = derived(node, form, Bounds::of_type(node.bits, true));
    }
    return state_.values[id] = form;
}

Form Path::interpret(NodeId id, bool is_signed) {
    const Node& node = kernel_.nodes[id];
    Form form = value(id);
    if (Proof* proof = proof_in(form)) {
        const Form passes = Form::of(proof->counter, form.coefficient_of(proof->counter));
        form = within(form - passes, node, is_signed) + passes;
        proof->claims.emplace_back(form, Bounds::of_type(node.bits, is_signed));
    } else {
        form = within(std::move(form), node, is_signed);
    }
    return state_.values[id] = form;
}

/// The congruent form whose values are all the type's.
Form Path::within(Form form, const Node& node, bool is_signed) {
    const Bounds type = Bounds::of_type(node.bits, is_signed);
    const Wide period = Wide{1} << node.bits;
    const auto periods_of = [&](Bounds own) {
        return Bounds{floor_of(own.low - type.low, period), floor_of(own.high - type.low, period)};
    };
    Bounds periods = periods_of(state_.system.rough_bounds(form));
    periods = periods.low == periods.high ? periods : periods_of(bounds(form));
    if (periods.low == periods.high) {
        return form - (periods.low * period);
    }
    const bool is_known = first_unknown_in(form) == nullptr;
    if (periods.high == periods.low + 1 && is_known && detail_ != Detail::nothing) {
        form = form - ((periods.low + decisions_.choose(2)) * period);
        require(form - type.low);
        require(type.high - form);
        return form;
    }
    // Keeping the form links what is learnt of the result, as from a test of `(uint)i < n`, to `i`.
    if (periods.high - periods.low < 4 && period <= largest_coefficient / 16) {
        form = form - (derived(node, form, periods) * period);
        state_.system.require(form - type.low);
        state_.system.require(type.high - form);
        return form;
    }
    return is_known ? unknown(node, Cause::overflow, type) : derived(node, form, type);
}

Form Path::compute(NodeId id) {
    const Node& node = kernel_.nodes[id];
    const auto operand = [&](std::size_t i) { return node.operands[i]; };
    const bool is_logic = node.bits == 1 && (node.op == Op::bit_and || node.op == Op::bit_or);
    if (is_logic || node.op == Op::equal || node.op == Op::less_signed ||
        node.op == Op::less_unsigned) {
        if (detail_ == Detail::nothing) {
            return unknown(node, Cause::operation, Bounds{0, 1});
        }
        const bool holds = decisions_.choose(2) == 0;
        assume(id, holds);
        return holds ? 1 : 0;
    }
    switch (node.op) {
    case Op::constant: return node.value;
    case Op::unknown:
        return unknown(node, static_cast<Cause>(node.value),
                       node.operands.empty() ? Bounds::of_type(node.bits, node.bits > 1)
                                             : Bounds{kernel_.nodes[operand(0)].value,
                                                      kernel_.nodes[operand(1)].value});
    case Op::load: return load(node);
    case Op::extent: return extent(node);
    case Op::work_dim: return launch_.grid.dimensions;
    case Op::global_id:
    case Op::local_id:
    case Op::group_id:
    case Op::global_size:
    case Op::local_size:
    case Op::num_groups:
    case Op::global_offset: return work_item(node);
    case Op::add:
    case Op::subtract: {
        const Form first = value(operand(0));
        return first + (value(operand(1)) * (node.op == Op::add ? 1 : -1));
    }
    case Op::multiply: return product(node);
    case Op::divide_signed:
    case Op::divide_unsigned:
    case Op::remainder_signed:
    case Op::remainder_unsigned: return division(node);
    case Op::shift_left:
    case Op::shift_right_signed:
    case Op::shift_right_unsigned: return shift(node);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return bitwise(node);
    case Op::truncate: return value(operand(0));
    case Op::extend_signed:
    case Op::extend_unsigned: return interpret(operand(0), node.op == Op::extend_signed);
    case Op::narrow: {
        const Form factor = interpret(operand(0), node.value != 0);
        return Bounds::of_type(24, node.value != 0).contains(bounds(factor))
                   ? factor
                   : derived(node, factor, Bounds::of_type(node.bits, true));
    }
    case Op::select:
    case Op::choice: return selection(node);
    case Op::induction: return induction(node);
    case Op::shrinking:
        return unknown(node, Cause::loop,
                       hull({0, 0}, bounds(interpret(operand(0), node.value != 0))));
    default: throw Hopeless();
    }
}

Form Path::load(const Node& node) {
    const auto argument = static_cast<std::uint32_t>(node.value);
    const summary::Parameter& parameter = kernel_.parameters[argument];
    if (parameter.kind == summary::Parameter::Kind::value) {
        const std::optional<Wide> offset = constant_in(interpret(node.operands[0], true));
        const Bounds known = offset >= 0 && offset < parameter.size
                                 ? launch_.scalar(argument, parameter,
                                                  static_cast<std::uint32_t>(*offset), node.bits)
                                 : no_values;
        if (known.empty()) {
            return unknown(node, Cause::memory);
        }
        return known.low == known.high ? known.low : add_symbol(known, {});
    }
    // Two loads from one address are one node, which another argument's writes would make untrue.
    if (launch_.changing[argument]) {
        throw Hopeless();
    }
    // The array is checked in numbers of one size, which says nothing about those of another.
    const bool are_offsets = question_.offsets == argument && node.bits >= 32 &&
                             launch_.array(argument) != nullptr &&
                             launch_.array(argument)->element.size * 8 == node.bits;
    Form offset = are_offsets ? interpret(node.operands[0], true) : Form();
    Form loaded =
        unknown(node, Cause::memory,
                are_offsets ? std::optional(Bounds{0, largest_row_offset}) : std::nullopt);
    state_.loads.push_back({loaded.terms.front().symbol, argument, node.bits, std::move(offset)});
    return loaded;
}

Form Path::extent(const Node& node) {
    const detail::ArrayArgument* array = launch_.array(static_cast<std::size_t>(node.value));
    if (array == nullptr) {
        throw Hopeless();
    }
    const detail::Arrangement& own = work::arrangement_of(*array);
    const auto dimension = static_cast<std::size_t>(kernel_.nodes[node.operands[0]].value);
    return own.image_dimensions > 0 ? own.image_size.at(dimension) : array->count;
}

Form Path::position(unsigned dimension) const {
    const Wide group = launch_.group.at(dimension);
    return question_.basis == Basis::items || group == 1
               ? Form::of(dimension)
               : Form::of(dimension, group) + Form::of(first_local_id + dimension);
}

Form Path::work_item(const Node& node) {
    const std::optional<Wide> asked = constant_in(interpret(node.operands[0], false));
    if (!asked || *asked > 2) {
        return unknown(node, Cause::operation);
    }
    const auto d = static_cast<unsigned>(*asked);
    const Bounds size{launch_.grid.size.at(d), launch_.largest.at(d)};
    const Wide group = size.high == 1 ? 1 : launch_.group.at(d);
    const auto between = [&](Wide low, Wide high) {
        return low == high ? Form(low) : unknown(node, Cause::group, Bounds{low, high});
    };
    const auto open = [&](SymbolId first) {
        state_.symbols[first + d] = {.origin = &node, .cause = Cause::group};
        return Form::of(first + d);
    };
    switch (node.op) {
    case Op::global_offset: return launch_.grid.offset.at(d);
    case Op::global_id: return position(d) + launch_.grid.offset.at(d);
    case Op::global_size: return between(size.low, size.high);
    case Op::num_groups:
        return group == 0 ? between(1, size.high)
                          : between(ceiling_of(size.low, group), ceiling_of(size.high, group));
    case Op::local_size: return group == 0 ? open(first_local_size) : group;
    case Op::group_id: return group == 0 ? open(first_group_id) : quotient(position(d), group);
    default:
        return group == 0 ? open(first_local_id)
                          : position(d) - (quotient(position(d), group) * group);
    }
}

Form Path::product(const Node& node) {
    const Form a = value(node.operands[0]);
    const Form b = value(node.operands[1]);
    for (const auto& [factor, other] : {std::tie(b, a), std::tie(a, b)}) {
        if (const std::optional<Wide> known = constant_in(factor)) {
            return wrapped(other, node.bits) * wrapped(*known, node.bits);
        }
    }
    for (unsigned d = 0; d < 3 && !launch_.knows_groups(); ++d) {
        const Form number = Form::of(first_group_id + d);
        const Form size = Form::of(first_local_size + d);
        if ((a == number && b == size) || (a == size && b == number)) {
            return position(d) - Form::of(first_local_id + d);
        }
    }
    if (Proof* proof = proof_in(a) != nullptr ? proof_in(a) : proof_in(b)) {
        proof->is_void = true;
    }
    const Bounds x = bounds(a);
    const Bounds y = bounds(b);
    const Bounds type = Bounds::of_type(node.bits, true);
    const Bounds small = Bounds::of_type(62, true);
    Bounds all = type;
    if (small.contains(x) && small.contains(y)) {
        const auto ends =
            std::minmax({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
        all = {ends.first, ends.second};
    }
    return derived(node, first_unknown_in(a) != nullptr ? a : b, type.contains(all) ? all : type);
}

/// Rounded down.
Form Path::quotient(const Form& dividend, Wide divisor) {
    const auto [whole, rest] = dividend.divided_by(divisor);
    const Bounds known = bounds(rest);
    const Bounds part{floor_of(known.low, divisor), floor_of(known.high, divisor)};
    if (part.low == part.high) {
        return whole + part.low;
    }
    if (divisor > largest_coefficient / 16 || !Bounds::of_type(66, true).contains(part)) {
        throw Hopeless();
    }
    for (const auto& [other, by, symbol] : state_.quotients) {
        if (other == rest && by == divisor) {
            return whole + Form::of(symbol);
        }
    }
    const Symbol* source = first_unknown_in(rest);
    Symbol own{false, rates_of(rest), source != nullptr ? source->origin : nullptr,
               source != nullptr ? source->cause : Cause{}};
    for (double& rate : own.rates) {
        rate /= static_cast<double>(divisor);
    }
    const Form added = add_symbol(part, own);
    state_.quotients.emplace_back(rest, divisor, added.terms.front().symbol);
    state_.system.require(rest - (added * divisor));
    state_.system.require((added * divisor) + (divisor - 1) - rest);
    return whole + added;
}

Form Path::division(const Node& node) {
    const bool is_signed = node.op == Op::divide_signed || node.op == Op::remainder_signed;
    const bool divides = node.op == Op::divide_signed || node.op == Op::divide_unsigned;
    const Form a = interpret(node.operands[0], is_signed);
    const Form b = interpret(node.operands[1], is_signed);
    const Bounds x = bounds(a);
    const Bounds y = bounds(b);
    // Dividing by zero may give anything.
    if (y.low <= 0) {
        return derived(node, b, Bounds::of_type(node.bits, true));
    }
    const bool has_both_signs = x.low < 0 && x.high > 0;
    if (y.low != y.high || y.low > largest_coefficient / 16 ||
        (has_both_signs && detail_ == Detail::nothing)) {
        const Bounds all = hull({0, 0}, x);
        return derived(node, first_unknown_in(b) != nullptr ? b : a,
                       divides
                           ? Bounds{all.low / y.low, all.high / y.low}
                           : Bounds{std::max(all.low, 1 - y.high), std::min(all.high, y.high - 1)});
    }
    // C rounds towards zero.
    const bool is_negative = has_both_signs ? decisions_.choose(2) == 1 : x.low < 0;
    if (has_both_signs) {
        require(is_negative ? (a * -1) - 1 : a);
    }
    const Wide sign = is_negative ? -1 : 1;
    const Form result = quotient(a * sign, y.low) * sign;
    return divides ? result : a - (result * y.low);
}

Form Path::shift(const Node& node) {
    const bool is_left = node.op == Op::shift_left;
    const Form a = is_left ? wrapped(value(node.operands[0]), node.bits)
                           : interpret(node.operands[0], node.op == Op::shift_right_signed);
    const Form by = interpret(node.operands[1], false);
    const Bounds count = bounds(by);
    const Bounds type = Bounds::of_type(node.bits, true);
    if (count.high >= Wide{node.bits}) {
        return derived(node, by, type);
    }
    const Wide factor = Wide{1} << static_cast<unsigned>(count.high);
    if (count.low == count.high && (is_left || factor <= largest_coefficient / 16)) {
        return is_left ? a * factor : quotient(a, factor);
    }
    Bounds all = hull({0, 0}, bounds(a));
    if (is_left) {
        all = type.contains(all) ? Bounds{all.low * factor, all.high * factor} : type;
        all = type.contains(all) ? all : type;
    } else {
        const auto least = static_cast<unsigned>(count.low);
        all = {all.low >> least, all.high >> least};
    }
    return derived(node, first_unknown_in(by) != nullptr ? by : a, all);
}

Form Path::bitwise(const Node& node) {
    Form a = wrapped(value(node.operands[0]), node.bits);
    Form b = wrapped(value(node.operands[1]), node.bits);
    const std::optional<Wide> first = constant_in(a);
    const std::optional<Wide> second = constant_in(b);
    if (first && second) {
        const Wide united = node.op == Op::bit_or ? *first | *second : *first ^ *second;
        return node.op == Op::bit_and ? *first & *second : united;
    }
    // `b` is to be the mask: a constant, or else the operand with the fewer bits.
    const Bounds masks = Bounds::of_type(std::min<unsigned>(node.bits - 1, 35), false);
    Bounds x = bounds(a);
    Bounds y = bounds(b);
    if (first || (!second && masks.contains(x) && (!masks.contains(y) || x.high < y.high))) {
        std::swap(a, b);
        std::swap(x, y);
    }
    const Wide mask = y.low == y.high ? wrapped(y.low, node.bits) : 0;
    if (node.op == Op::bit_xor && mask == -1) {
        return (a * -1) - 1;
    }
    const Form& source = first_unknown_in(b) != nullptr ? b : a;
    if (node.op == Op::bit_and && mask < 0 && masks.contains({0, -mask})) {
        return is_power_of_two(-mask) ? quotient(a, -mask) * -mask
                                      : a - derived(node, source, {0, -mask - 1});
    }
    if (!masks.contains(y)) {
        return derived(node, source, Bounds::of_type(node.bits, true));
    }
    const Wide block = Wide{1} << std::bit_width(static_cast<std::uint64_t>(y.high));
    if (node.op == Op::bit_and) {
        return y.low == block - 1 ? a - (quotient(a, block) * block)
                                  : derived(node, source, {0, y.high});
    }
    const Form rest = a.divided_by(block).second;
    if (rest.terms.empty() && rest.constant % block == 0) {
        return a + b;
    }
    return (quotient(a, block) * block) + derived(node, source, {0, block - 1});
}

Form Path::selection(const Node& node) {
    const bool is_select = node.op == Op::select;
    const auto arms = static_cast<unsigned>(is_select ? 2 : node.operands.size() / 2);
    const auto arm = [&](unsigned i) { return node.operands[is_select ? 1 + i : (2 * i) + 1]; };
    if (detail_ == Detail::nothing) {
        Bounds all = no_values;
        for (unsigned i = 0; i < arms; ++i) {
            all = hull(all, bounds(interpret(arm(i), true)));
        }
        return unknown(node, Cause::operation, all);
    }
    const unsigned taken = decisions_.choose(arms);
    assume(node.operands[is_select ? 0 : 2 * taken], !is_select || taken == 0);
    state_.is_certain &= is_select;
    return value(arm(taken));
}

Form Path::induction(const Node& node) {
    const auto loop = static_cast<std::size_t>(node.value);
    const Form stride = value(node.operands[1]);
    const std::optional<Wide> step = constant_in(stride);
    if (!step) {
        // A later proof would find this value remembered, and take it to be the same in each pass.
        counter_of(loop);
        for (Proof& proof : proofs_) {
            proof.is_void |= proof.loop == loop;
        }
        return first_unknown_in(stride) != nullptr
                   ? derived(node, stride, Bounds::of_type(node.bits, true))
                   : unknown(node, Cause::loop);
    }
    const Form first = value(node.operands[0]);
    return *step == 0 ? first : first + Form::of(counter_of(loop).symbol, *step);
}

} // namespace clsched::inference

// NOLINTEND(misc-no-recursion)
