#include "analyser/graph.hpp"

#include <algorithm>

namespace clsched::analyser {

std::optional<std::int64_t> Graph::constant_in(NodeId id) const {
    return nodes_[id].op == Op::constant ? std::optional(nodes_[id].value) : std::nullopt;
}

NodeId Graph::constant(std::int64_t value, unsigned bits) {
    return make({Op::constant, static_cast<std::uint8_t>(bits), bits == 1 ? value & 1 : value, {}});
}

NodeId Graph::add(summary::Node node) {
    std::set<int> loops;
    for (const NodeId operand : node.operands) {
        loops.insert(loops_[operand].begin(), loops_[operand].end());
    }
    loops_.push_back(std::move(loops));
    nodes_.push_back(std::move(node));
    return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId Graph::make(summary::Node node) {
    const auto [entry, is_new] =
        known_.try_emplace({node.op, node.bits, node.value, node.operands});
    if (is_new) {
        entry->second = add(std::move(node));
    }
    return entry->second;
}

NodeId Graph::make_unique(summary::Node node, Site site) {
    node.place = site.place;
    const NodeId id = add(std::move(node));
    for (int loop = flow_[site.block].loop; loop != Flow::none; loop = flow_.loops()[loop].parent) {
        loops_[id].insert(loop);
    }
    return id;
}

NodeId Graph::unknown(Cause cause, unsigned bits, Site site) {
    return make_unique(
        {Op::unknown, static_cast<std::uint8_t>(bits), static_cast<std::int64_t>(cause), {}}, site);
}

void Graph::redefine(NodeId id, Op op, std::int64_t value, std::vector<NodeId> operands) {
    nodes_[id].op = op;
    nodes_[id].value = value;
    nodes_[id].operands = std::move(operands);
}

NodeId Graph::apply(Op op, NodeId a, NodeId b) {
    const std::uint8_t bits = nodes_[a].bits;
    if ((op == Op::add || op == Op::multiply || op == Op::bit_and || op == Op::bit_or) &&
        constant_in(a)) {
        std::swap(a, b);
    }
    const std::optional<std::int64_t> second = constant_in(b);
    if ((op == Op::add && second == 0) || (op == Op::multiply && second == 1)) {
        return a;
    }
    if (bits == 1 && (op == Op::bit_and || op == Op::bit_or)) {
        const std::int64_t neutral = op == Op::bit_and ? 1 : 0;
        if (second || a == b) {
            return second == neutral ? a : b;
        }
    }
    const bool compares = op == Op::equal || op == Op::less_signed || op == Op::less_unsigned;
    return make({op, compares ? std::uint8_t{1} : bits, 0, {a, b}});
}

NodeId Graph::resize(NodeId a, unsigned bits, bool is_signed) {
    if (bits == nodes_[a].bits) {
        return a;
    }
    if (const auto known = constant_in(a); known >= 0 && known < 128 && nodes_[a].bits > 1) {
        return constant(*known, bits);
    }
    const Op wider = is_signed ? Op::extend_signed : Op::extend_unsigned;
    return make(
        {bits < nodes_[a].bits ? Op::truncate : wider, static_cast<std::uint8_t>(bits), 0, {a}});
}

NodeId Graph::select(NodeId condition, NodeId a, NodeId b) {
    if (constant_in(condition) || a == b) {
        return constant_in(condition) == 0 ? b : a;
    }
    if (nodes_[a].bits == 1 && (constant_in(a) || constant_in(b))) {
        const NodeId when = constant_in(a) ? condition : negation(condition);
        const auto [fixed, other] = constant_in(a) ? std::pair(a, b) : std::pair(b, a);
        return constant_in(fixed) == 0 ? both(negation(when), other) : either(when, other);
    }
    return make({Op::select, nodes_[a].bits, 0, {condition, a, b}});
}

NodeId Graph::negation(NodeId a) {
    if (const auto known = constant_in(a)) {
        return truth(known == 0);
    }
    if (nodes_[a].op == Op::bit_xor && constant_in(nodes_[a].operands[1]) == 1) {
        return nodes_[a].operands[0];
    }
    return apply(Op::bit_xor, a, truth(true));
}

void Graph::move_into(summary::Kernel& kernel) {
    std::map<NodeId, NodeId> numbers;
    const auto take = [&](NodeId id) {
        const auto [entry, is_new] = numbers.try_emplace(id, kernel.nodes.size());
        if (is_new) {
            kernel.nodes.push_back(std::move(nodes_[id]));
        }
        return entry->second;
    };
    for (summary::Access& access : kernel.accesses) {
        for (NodeId* id : {&access.offset, &access.size, &access.guard, &access.trigger}) {
            *id = take(*id);
        }
    }
    std::vector<std::vector<NodeId>> loops(kernel.loops.size());
    for (std::size_t i = 0; i < kernel.nodes.size(); ++i) {
        std::vector<NodeId> operands = kernel.nodes[i].operands;
        std::ranges::transform(operands, operands.begin(), take);
        kernel.nodes[i].operands = std::move(operands);
        const auto loop = static_cast<std::size_t>(kernel.nodes[i].value);
        if ((kernel.nodes[i].op == Op::induction || kernel.nodes[i].op == Op::counted) &&
            loops[loop].empty()) {
            std::ranges::transform(kernel.loops[loop], std::back_inserter(loops[loop]), take);
        }
    }
    kernel.loops = std::move(loops);
}

} // namespace clsched::analyser
