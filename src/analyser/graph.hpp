#pragma once

#include "analyser/flow.hpp"
#include "summary/summary.hpp"

#include <map>
#include <optional>
#include <set>
#include <tuple>

namespace clsched::analyser {

using summary::Cause;
using summary::NodeId;
using summary::Op;

/// Where in a kernel a value is made.
struct Site {
    int block = 0;
    std::uint32_t place = 0;
};

/// Builds a kernel's expressions. Equal ones are one node, so equal addresses have equal ids.
class Graph {
public:
    explicit Graph(const Flow& flow) : flow_(flow) {}

    [[nodiscard]] const summary::Node& operator[](NodeId id) const { return nodes_[id]; }
    [[nodiscard]] std::optional<std::int64_t> constant_in(NodeId id) const;
    /// Whether it may differ between two passes of the loop.
    [[nodiscard]] bool varies(NodeId id, int loop) const { return loops_[id].contains(loop); }

    NodeId constant(std::int64_t value, unsigned bits = 64);
    NodeId truth(bool holds) { return constant(holds ? 1 : 0, 1); }
    /// A node that only depends on its operands.
    NodeId make(summary::Node node);
    /// A node that is like no other, and may differ each time that its site is passed.
    NodeId make_unique(summary::Node node, Site site);
    NodeId unknown(Cause cause, unsigned bits, Site site);
    /// For a loop's variable, whose meaning is only known once its next value has been made.
    void redefine(NodeId id, Op op, std::int64_t value, std::vector<NodeId> operands);

    NodeId apply(Op op, NodeId a, NodeId b);
    NodeId resize(NodeId a, unsigned bits, bool is_signed);
    NodeId select(NodeId condition, NodeId a, NodeId b);
    NodeId negation(NodeId a);
    NodeId both(NodeId a, NodeId b) { return apply(Op::bit_and, a, b); }
    NodeId either(NodeId a, NodeId b) { return apply(Op::bit_or, a, b); }

    /// Gives the kernel the nodes that it refers to, and renumbers them.
    void move_into(summary::Kernel& kernel);

private:
    NodeId add(summary::Node node);

    const Flow& flow_;
    std::vector<summary::Node> nodes_;
    std::vector<std::set<int>> loops_;
    std::map<std::tuple<Op, unsigned, std::int64_t, std::vector<NodeId>>, NodeId> known_;
};

} // namespace clsched::analyser
