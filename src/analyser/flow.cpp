#include "analyser/flow.hpp"

#include <algorithm>
#include <unordered_set>

namespace clsched::analyser {

Flow::Flow(const Llvm& llvm, Value function) {
    number_blocks(llvm, llvm.entry_block(function));
    for (int from = 0; from < size(); ++from) {
        Value end = llvm.terminator(vertices_[from].block);
        for (unsigned i = 0; i < llvm.successor_count(end); ++i) {
            const int to = numbers_.at(llvm.successor(end, i));
            if (std::ranges::count(vertices_[from].successors, to) == 0) {
                vertices_[from].successors.push_back(to);
                vertices_[to].predecessors.push_back(from);
            }
        }
    }
    find_dominators();
    for (int header = 0; header < size(); ++header) {
        add_loop(header);
    }
}

void Flow::number_blocks(const Llvm& llvm, Block entry) {
    std::vector<std::pair<Block, unsigned>> path{{entry, 0}};
    numbers_[entry] = none;
    while (!path.empty()) {
        const auto [block, next] = path.back();
        Value end = llvm.terminator(block);
        if (next == llvm.successor_count(end)) {
            vertices_.emplace_back().block = block;
            path.pop_back();
            continue;
        }
        ++path.back().second;
        if (Block to = llvm.successor(end, next); numbers_.emplace(to, none).second) {
            path.emplace_back(to, 0);
        }
    }
    std::ranges::reverse(vertices_);
    for (int i = 0; i < size(); ++i) {
        numbers_[vertices_[i].block] = i;
    }
}

void Flow::find_dominators() {
    for (bool changed = true; std::exchange(changed, false);) {
        for (int block = 1; block < size(); ++block) {
            int found = none;
            for (const int from : vertices_[block].predecessors) {
                if (from == 0 || vertices_[from].dominator != none) {
                    found = found == none ? from : common_dominator(found, from);
                }
            }
            changed |= std::exchange(vertices_[block].dominator, found) != found;
        }
    }
}

/// Outer loops come first, so an inner one takes its blocks over from its parent.
void Flow::add_loop(int header) {
    Loop loop{header, vertices_[header].loop, {}, {}};
    for (const int from : vertices_[header].predecessors) {
        if (from >= header) {
            is_reducible_ &= dominates(header, from);
            loop.latches.push_back(from);
        }
    }
    if (loop.latches.empty() || !is_reducible_) {
        return;
    }
    const int number = static_cast<int>(loops_.size());
    std::vector<int> members{header};
    vertices_[header].loop = number;
    for (std::vector<int> open = loop.latches; !open.empty();) {
        const int block = open.back();
        open.pop_back();
        if (std::exchange(vertices_[block].loop, number) != number) {
            members.push_back(block);
            std::ranges::copy(vertices_[block].predecessors, std::back_inserter(open));
        }
    }
    for (const int from : members) {
        for (const int to : vertices_[from].successors) {
            if (vertices_[to].loop != number) {
                loop.exits.emplace_back(from, to);
            }
        }
    }
    loops_.push_back(std::move(loop));
}

int Flow::number_of(Block block) const {
    const auto found = numbers_.find(block);
    return found == numbers_.end() ? none : found->second;
}

bool Flow::dominates(int above, int below) const {
    return common_dominator(above, below) == above;
}

int Flow::common_dominator(int a, int b) const {
    while (a != b) {
        int& later = a > b ? a : b;
        later = vertices_[later].dominator;
    }
    return a;
}

bool Flow::is_in(int block, int loop) const {
    int own = vertices_[block].loop;
    while (own != loop && own != none) {
        own = loops_[own].parent;
    }
    return own == loop;
}

bool Flow::is_header(int block) const {
    return vertices_[block].loop != none && loops_[vertices_[block].loop].header == block;
}

bool Flow::always_reaches(int start, std::span<const int> targets, int loop) const {
    std::unordered_set<int> seen{start};
    for (std::vector<int> open{start}; !open.empty();) {
        const int block = open.back();
        open.pop_back();
        if (std::ranges::count(targets, block) > 0) {
            continue;
        }
        if (vertices_[block].successors.empty()) {
            return false;
        }
        for (const int to : vertices_[block].successors) {
            if (loop != none && (to == loops_[loop].header || !is_in(to, loop))) {
                return false;
            }
            if (seen.insert(to).second) {
                open.push_back(to);
            }
        }
    }
    return true;
}

} // namespace clsched::analyser
