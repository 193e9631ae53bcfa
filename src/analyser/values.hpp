#pragma once

#include "analyser/builtins.hpp"
#include "analyser/graph.hpp"

namespace clsched::analyser {

/// Turns a kernel's integers, pointers and branches into expressions.
class Values {
public:
    /// In place of a vector's lane: which parameter a pointer leads into. Its lane 0 is the offset.
    static constexpr int base = -1;

    Values(const Module& module, Value function, const Flow& flow, Graph& graph,
           summary::Kernel& kernel);

    /// The parameters that a pointer may lead into.
    [[nodiscard]] const std::set<std::uint32_t>& roots_of(Value pointer) const;
    /// Whether a pointer that has roots may also be one of unknown origin.
    [[nodiscard]] bool may_be_stray(Value pointer) const { return strays_.contains(pointer); }
    /// Whether an instruction only makes another pointer of its operand, or compares it.
    [[nodiscard]] bool only_passes_on(Value instruction) const;

    NodeId of(Value value, int lane = 0);
    Site site_of(Value value);
    /// An image's pixels along one dimension.
    NodeId extent(Value image, unsigned dimension);

    /// The block runs only if its guard holds, and for certain if its trigger does.
    NodeId guard(int block) { return guard_below(0, block); }
    NodeId trigger(int block);
    /// As in `summary::Kernel::loops`.
    std::vector<NodeId> comparisons_of(int loop);

private:
    void follow(std::uint32_t parameter, Value value);
    [[nodiscard]] bool takes_in_a_stray(Value value) const;
    void mark_as_stray(Value value);
    [[nodiscard]] unsigned bits_of(Value value) const;
    NodeId unknown(Cause cause, Value value) {
        return graph_.unknown(cause, bits_of(value), site_of(value));
    }
    NodeId operand(Value value, unsigned number, int lane);
    NodeId from_parameter(std::uint32_t parameter, NodeId offset, Value value);

    NodeId translate(Value value, int lane);
    NodeId instruction(Value value, int lane);
    NodeId vector_lane(Value value, int lane);
    NodeId element_offset(Value value);
    NodeId comparison(Value value, int lane);
    NodeId load(Value value, int lane);
    NodeId from_table(Value value);
    NodeId call(Value value, int lane);
    std::optional<NodeId> work_item_function(Value value, std::string_view name);
    std::optional<NodeId> integer_function(Value value, const Builtin& builtin, int lane);
    NodeId join(Value phi, int lane);
    NodeId loop_variable(Value phi, int lane);
    std::optional<NodeId> step_in(NodeId next, NodeId variable, int loop);
    [[nodiscard]] bool is_linear(NodeId id, int loop) const;

    NodeId edge(int from, int to);
    NodeId entry_condition(int block);
    NodeId guard_below(int above, int block);
    NodeId find_trigger(int block);

    const Module& module_;
    const Llvm& llvm_;
    Value function_;
    const Flow& flow_;
    Graph& graph_;
    summary::Kernel& kernel_;

    std::unordered_map<Value, std::uint32_t> parameters_;
    std::unordered_map<Value, std::set<std::uint32_t>> roots_;
    std::set<Value> strays_;
    /// The parameters that anything but a plain load uses.
    std::set<std::uint32_t> changeable_;
    std::map<std::pair<Value, int>, NodeId> known_;
    std::map<std::string, std::uint32_t> places_;
    std::map<int, NodeId> entries_;
    std::map<std::pair<int, int>, NodeId> guards_;
    std::map<int, NodeId> triggers_;
};

} // namespace clsched::analyser
