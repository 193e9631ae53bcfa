#pragma once

#include "analyser/llvm.hpp"

#include <span>
#include <unordered_map>

namespace clsched::analyser {

/// A kernel's control flow. Its reachable blocks are numbered in reverse postorder, so each comes
/// after its dominators, and only an edge back to a loop's header leads to a lower number.
class Flow {
public:
    static constexpr int none = -1;

    struct Vertex {
        Block block = nullptr;
        std::vector<int> successors;
        std::vector<int> predecessors;
        int dominator = none;
        /// The innermost.
        int loop = none;
    };

    struct Loop {
        int header = 0;
        int parent = none;
        std::vector<int> latches;
        /// Edges, from and to.
        std::vector<std::pair<int, int>> exits;
    };

    Flow(const Llvm& llvm, Value function);

    [[nodiscard]] const Vertex& operator[](int block) const { return vertices_.at(block); }
    [[nodiscard]] int size() const { return static_cast<int>(vertices_.size()); }
    /// `none` if it cannot be reached.
    [[nodiscard]] int number_of(Block block) const;
    [[nodiscard]] const std::vector<Loop>& loops() const { return loops_; }
    /// False if a `goto` enters a loop past its header. Nothing about loops holds then.
    [[nodiscard]] bool is_reducible() const { return is_reducible_; }

    [[nodiscard]] bool dominates(int above, int below) const;
    [[nodiscard]] int common_dominator(int a, int b) const;
    /// The loop `none` holds every block.
    [[nodiscard]] bool is_in(int block, int loop) const;
    [[nodiscard]] bool is_header(int block) const;
    /// Whether every path from `start` comes to one of `targets` within this pass of `loop`.
    [[nodiscard]] bool always_reaches(int start, std::span<const int> targets, int loop) const;

private:
    void number_blocks(const Llvm& llvm, Block entry);
    void find_dominators();
    void add_loop(int header);

    std::vector<Vertex> vertices_;
    std::unordered_map<Block, int> numbers_;
    std::vector<Loop> loops_;
    bool is_reducible_ = true;
};

} // namespace clsched::analyser
