// The part of `Values` that follows control flow: conditions, joins and loops.

#include "analyser/values.hpp"

#include <algorithm>

// NOLINTBEGIN(misc-no-recursion): expressions nest, and an overflow only ends this program.

namespace clsched::analyser {
namespace {

/// The conditions of more ways into a block would cost more to evaluate than they tell.
constexpr std::size_t most_ways_in = 6;

} // namespace

NodeId Values::edge(int from, int to) {
    if (flow_[from].successors.size() == 1) {
        return graph_.truth(true);
    }
    Value end = llvm_.terminator(flow_[from].block);
    const auto leads_there = [&](unsigned i) { return llvm_.successor(end, i) == flow_[to].block; };
    if (llvm_.as_switch(end) == nullptr) {
        const NodeId condition = of(llvm_.condition(end));
        return leads_there(0) ? condition : graph_.negation(condition);
    }
    // The first successor is the default.
    NodeId differs = graph_.truth(false);
    for (unsigned i = 1; i < llvm_.successor_count(end); ++i) {
        if (leads_there(i) != leads_there(0)) {
            Value label =
                llvm_.case_value != nullptr ? llvm_.case_value(end, i) : llvm_.operand(end, 2 * i);
            const NodeId subject = operand(end, 0, 0);
            differs = graph_.either(differs, graph_.apply(Op::equal, subject, of(label)));
        }
    }
    return leads_there(0) ? graph_.negation(differs) : differs;
}

/// What must hold for control to come here from the block's immediate dominator.
NodeId Values::entry_condition(int block) {
    if (const auto found = entries_.find(block); found != entries_.end()) {
        return found->second;
    }
    const Flow::Vertex& vertex = flow_[block];
    NodeId condition = graph_.truth(true);
    if (vertex.predecessors.size() <= most_ways_in &&
        !flow_.always_reaches(vertex.dominator, {&block, 1}, flow_[vertex.dominator].loop)) {
        condition = graph_.truth(false);
        for (const int from : vertex.predecessors) {
            if (from < block) {
                const NodeId before = guard_below(vertex.dominator, from);
                condition = graph_.either(condition, graph_.both(before, edge(from, block)));
            }
        }
    }
    return entries_[block] = condition;
}

NodeId Values::guard_below(int above, int block) {
    if (block == above || !flow_.is_reducible()) {
        return graph_.truth(true);
    }
    if (const auto found = guards_.find({above, block}); found != guards_.end()) {
        return found->second;
    }
    // What ended a loop says little about the code after it, and there may be many such loops.
    int dominator = flow_[block].dominator;
    while (dominator != above && !flow_.is_in(block, flow_[dominator].loop)) {
        dominator = flow_[dominator].dominator;
    }
    const bool follows_a_loop = dominator != flow_[block].dominator &&
                                flow_.always_reaches(dominator, {&block, 1}, flow_[dominator].loop);
    const NodeId before = guard_below(above, follows_a_loop ? dominator : flow_[block].dominator);
    const NodeId guard = follows_a_loop ? before : graph_.both(before, entry_condition(block));
    return guards_[{above, block}] = guard;
}

NodeId Values::trigger(int block) {
    if (block == 0 || !flow_.is_reducible()) {
        return graph_.truth(block == 0);
    }
    if (const auto found = triggers_.find(block); found != triggers_.end()) {
        return found->second;
    }
    const NodeId found = find_trigger(block);
    return triggers_[block] = found;
}

NodeId Values::find_trigger(int block) {
    const Flow::Vertex& vertex = flow_[block];
    const bool is_header = flow_.is_header(block);
    const int around = is_header ? flow_.loops()[vertex.loop].parent : vertex.loop;
    int dominator = vertex.dominator;
    while (flow_[dominator].loop != around) {
        dominator = flow_[dominator].dominator;
    }
    NodeId entered = graph_.truth(false);
    if (flow_.always_reaches(dominator, {&block, 1}, around)) {
        entered = trigger(dominator);
    } else if (vertex.predecessors.size() <= most_ways_in) {
        for (const int from : vertex.predecessors) {
            if (from < block && flow_[from].loop == around) {
                const NodeId before = trigger(from);
                entered = graph_.either(entered, graph_.both(before, edge(from, block)));
            }
        }
    }
    if (!is_header) {
        return entered;
    }
    // A pass is certain only if one comparison alone ends the loop.
    const Flow::Loop& loop = flow_.loops()[vertex.loop];
    const std::vector<NodeId> comparisons = comparisons_of(vertex.loop);
    if (loop.exits.size() != 1 || comparisons.size() != 1 ||
        graph_.negation(edge(loop.exits[0].first, loop.exits[0].second)) != comparisons[0]) {
        return graph_.truth(false);
    }
    const NodeId counted = graph_.make_unique({Op::counted, 1, vertex.loop, {}}, {block, 0});
    return graph_.both(entered, graph_.both(counted, comparisons[0]));
}

std::vector<NodeId> Values::comparisons_of(int loop) {
    const Flow::Loop& own = flow_.loops()[loop];
    std::vector<NodeId> open;
    for (const auto& [from, to] : own.exits) {
        const int block = from;
        if (flow_[from].loop == loop && std::ranges::all_of(own.latches, [&](int end) {
                return flow_.dominates(block, end);
            })) {
            open.push_back(graph_.negation(edge(from, to)));
        }
    }
    std::vector<NodeId> found;
    for (std::size_t i = 0; i < open.size(); ++i) {
        const NodeId id = open[i];
        const bool is_negated = graph_[id].op == Op::bit_xor;
        const summary::Node node = graph_[is_negated ? graph_.negation(id) : id];
        if (node.op == (is_negated ? Op::bit_or : Op::bit_and)) {
            for (const NodeId part : node.operands) {
                open.push_back(is_negated ? graph_.negation(part) : part);
            }
        } else if ((node.op == Op::less_signed || node.op == Op::less_unsigned ||
                    (node.op == Op::equal && is_negated)) &&
                   graph_.varies(id, loop) && is_linear(node.operands[0], loop) &&
                   is_linear(node.operands[1], loop)) {
            found.push_back(id);
        }
    }
    return found;
}

bool Values::is_linear(NodeId id, int loop) const {
    const summary::Node& node = graph_[id];
    const auto linear = [&](std::size_t i) { return is_linear(node.operands[i], loop); };
    const auto fixed = [&](std::size_t i) { return !graph_.varies(node.operands[i], loop); };
    if (!graph_.varies(id, loop)) {
        return true;
    }
    switch (node.op) {
    case Op::induction: return node.value == loop;
    case Op::add:
    case Op::subtract: return linear(0) && linear(1);
    case Op::multiply: return (fixed(0) && linear(1)) || (fixed(1) && linear(0));
    case Op::truncate:
    case Op::extend_signed:
    case Op::extend_unsigned: return linear(0);
    default: return false;
    }
}

NodeId Values::join(Value phi, int lane) {
    const Site site = site_of(phi);
    const int dominator = flow_[site.block].dominator;
    std::vector<NodeId> arms;
    for (unsigned i = 0; std::cmp_less(i, llvm_.operand_count(phi)); ++i) {
        if (const int from = flow_.number_of(llvm_.incoming_block(phi, i)); from != Flow::none) {
            const NodeId before = guard_below(dominator, from);
            arms.push_back(graph_.both(before, edge(from, site.block)));
            arms.push_back(operand(phi, i, lane));
        }
    }
    bool are_equal = true;
    for (std::size_t i = 3; i < arms.size(); i += 2) {
        are_equal &= arms[i] == arms[1];
    }
    if (are_equal) {
        return arms[1];
    }
    if (arms.size() == 4 && arms[2] == graph_.negation(arms[0])) {
        return graph_.select(arms[0], arms[1], arms[3]);
    }
    const std::uint8_t bits = graph_[arms[1]].bits;
    return graph_.make_unique({Op::choice, bits, 0, std::move(arms)}, site);
}

NodeId Values::loop_variable(Value phi, int lane) {
    const int header = site_of(phi).block;
    const int loop = flow_[header].loop;
    const NodeId variable = known_[{phi, lane}] = unknown(Cause::loop, phi);
    std::set<NodeId> firsts;
    std::set<NodeId> nexts;
    for (unsigned i = 0; std::cmp_less(i, llvm_.operand_count(phi)); ++i) {
        if (const int from = flow_.number_of(llvm_.incoming_block(phi, i)); from != Flow::none) {
            (from < header ? firsts : nexts).insert(operand(phi, i, lane));
        }
    }
    if (firsts.size() != 1 || nexts.size() != 1) {
        return variable;
    }
    const NodeId first = *firsts.begin();
    const summary::Node next = graph_[*nexts.begin()];
    const bool shifts = next.op == Op::shift_right_signed || next.op == Op::shift_right_unsigned;
    const bool divides = next.op == Op::divide_signed || next.op == Op::divide_unsigned;
    if (const std::optional<NodeId> step = step_in(*nexts.begin(), variable, loop)) {
        graph_.redefine(variable, Op::induction, loop, {first, *step});
    } else if ((shifts || divides) && next.operands[0] == variable &&
               graph_.constant_in(next.operands[1]) > 0) {
        const bool is_signed = next.op == Op::shift_right_signed || next.op == Op::divide_signed;
        graph_.redefine(variable, Op::shrinking, is_signed ? 1 : 0, {first});
    }
    return variable;
}

/// What `next` adds to the variable, if that is the same in every pass.
std::optional<NodeId> Values::step_in(NodeId next, NodeId variable, int loop) {
    const unsigned bits = graph_[variable].bits;
    const summary::Node node = graph_[next];
    if (next == variable) {
        return graph_.constant(0, bits);
    }
    if (node.bits < bits) {
        return std::nullopt;
    }
    if (node.op == Op::truncate || node.op == Op::extend_signed || node.op == Op::extend_unsigned) {
        return step_in(node.operands[0], variable, loop);
    }
    if (node.op != Op::add && node.op != Op::subtract) {
        return std::nullopt;
    }
    const std::size_t fixed = node.op == Op::add && graph_.varies(node.operands[1], loop) ? 0 : 1;
    const std::optional<NodeId> rest = graph_.varies(node.operands[fixed], loop)
                                           ? std::nullopt
                                           : step_in(node.operands[1 - fixed], variable, loop);
    if (!rest) {
        return std::nullopt;
    }
    return graph_.apply(node.op, *rest, graph_.resize(node.operands[fixed], bits, true));
}

} // namespace clsched::analyser

// NOLINTEND(misc-no-recursion)
