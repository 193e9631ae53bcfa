#include "plan/order/task_graph.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace clsched::plan {

void TaskGraph::add(JobId job, std::span<const MemoryUse> uses, nofail::vector<Release>& released) {
    const auto node = nofail::make_shared<Node>();
    node->job = job;
    node->order = ++count_;
    std::ranges::copy_if(uses, std::back_inserter(node->uses),
                         [](const MemoryUse& use) { return use.begin != use.end; });
    // Reads go first: a write replaces the record of who wrote before.
    LossPtr lost_by;
    for (const MemoryUse& use : node->uses) {
        if (LossPtr found = use.reads ? add_read(node, use) : nullptr) {
            lost_by = std::move(found);
        }
    }
    for (const MemoryUse& use : node->uses) {
        if (use.writes) {
            add_write(node, use);
        }
    }
    // Joining after the writes keeps a job from waiting for a group that holds itself.
    for (const MemoryUse& use : node->uses) {
        if (use.writes) {
            continue;
        }
        for (auto it = segments_.lower_bound(use.begin);
             it != segments_.end() && it->first < use.end; ++it) {
            if (it->second.writer != node) {
                join_readers(node, *it, use.resident);
            }
        }
    }
    jobs_.emplace(job, node);
    if (node->waiting_for == 0 || lost_by) {
        node->released = true;
        released.push_back({job, std::move(lost_by)});
    } else if (node->unissued == 0) {
        released.push_back({job, nullptr, true});
    }
}

nofail::vector<JobId> TaskGraph::prioritise(JobId job, int priority) {
    nofail::vector<JobId> raised;
    nofail::small_vector<Node*, 8> pending{jobs_.at(job).get()};
    pending.back()->priority = priority;
    lowest_priority_ = std::min(lowest_priority_, priority);
    if (priority == lowest_priority_) {
        return raised;
    }
    while (!pending.empty()) {
        const Node& node = *pending.back();
        pending.pop_back();
        for (const std::weak_ptr<Node>& weak : node.predecessors) {
            const NodePtr earlier = weak.lock();
            if (earlier && !earlier->retired && earlier->priority < priority) {
                earlier->priority = priority;
                pending.push_back(earlier.get());
                if (earlier->job && !earlier->ended) {
                    raised.push_back(*earlier->job);
                }
            }
        }
    }
    return raised;
}

/// The first segment at or after `address`, none of which straddles it afterwards.
TaskGraph::Segments::iterator TaskGraph::split_at(std::uint64_t address) {
    const auto after = segments_.lower_bound(address);
    if (after == segments_.begin() || std::prev(after)->second.end <= address) {
        return after;
    }
    Segment& straddling = std::prev(after)->second;
    if (straddling.readers) {
        straddling.readers->sealed = true;
    }
    const auto upper = segments_.emplace_hint(after, address, straddling);
    straddling.end = address;
    return upper;
}

/// The first of the segments within the bytes, none of which reaches outside them afterwards.
TaskGraph::Segments::iterator TaskGraph::isolate(std::uint64_t begin, std::uint64_t end) {
    // Most jobs name an array just as the last one did.
    const auto same = segments_.find(begin);
    if (same != segments_.end() && same->second.end == end) {
        return same;
    }
    split_at(end);
    return split_at(begin);
}

LossPtr TaskGraph::add_read(const NodePtr& node, const MemoryUse& use) {
    LossPtr lost_by;
    auto it = isolate(use.begin, use.end);
    for (std::uint64_t at = use.begin; at < use.end; at = it->second.end, ++it) {
        if (it == segments_.end() || it->first > at) {
            const std::uint64_t end =
                it == segments_.end() ? use.end : std::min(use.end, it->first);
            it = segments_.emplace_hint(it, at, Segment{end, nullptr, nullptr});
        }
        const NodePtr& writer = it->second.writer;
        // A writer that is still to come may mend the bytes, and passes on its own failure.
        if (!lost_by && (!writer || writer->retired || writer->failed)) {
            lost_by = losses_.find(at, it->second.end);
        }
        follow(node, writer, true, use.resident);
    }
    return lost_by;
}

void TaskGraph::add_write(const NodePtr& node, const MemoryUse& use) {
    const auto first = isolate(use.begin, use.end);
    auto last = first;
    for (; last != segments_.end() && last->first < use.end; ++last) {
        follow(node, last->second.writer, false, use.resident);
        follow(node, last->second.readers, false, use.resident);
    }
    // A segment that starts here is reused, which saves an allocation.
    const bool reuses = first != last && first->first == use.begin;
    const auto after = segments_.erase(reuses ? std::next(first) : first, last);
    (reuses ? first : segments_.emplace_hint(after, use.begin, Segment{}))->second = {use.end, node,
                                                                                      nullptr};
}

void TaskGraph::follow(const NodePtr& node, const NodePtr& earlier, bool carries_data,
                       bool resident) {
    if (!earlier || earlier == node || earlier->retired) {
        return;
    }
    earlier->sealed = true;
    if (!earlier->successors.empty() && earlier->successors.back().to == node) {
        Node::Edge& edge = earlier->successors.back();
        edge.carries_data |= carries_data;
        edge.resident &= resident;
        node->unissued += !resident && std::exchange(edge.passed, false) ? 1U : 0U;
        return;
    }
    const bool passed = resident && (earlier->job ? earlier->issued : earlier->unissued == 0);
    earlier->successors.push_back({node, carries_data, resident, passed});
    node->unissued += passed ? 0 : 1;
    ++node->waiting_for;
    // A group that never runs out of readers must not keep every one it has had.
    auto& predecessors = node->predecessors;
    if (predecessors.size() > 2 * node->waiting_for) {
        const auto gone = std::ranges::remove_if(predecessors, [](const std::weak_ptr<Node>& weak) {
            const NodePtr other = weak.lock();
            return !other || other->retired;
        });
        predecessors.erase(gone.begin(), gone.end());
    }
    predecessors.emplace_back(earlier);
}

void TaskGraph::join_readers(const NodePtr& node, Segments::value_type& entry, bool resident) {
    Segment& segment = entry.second;
    if (!segment.readers || segment.readers->sealed || segment.readers->retired) {
        const auto group = nofail::make_shared<Node>();
        group->ended = true;
        group->uses.push_back({entry.first, segment.end, true, false});
        follow(group, segment.readers, false, resident);
        segment.readers = group;
    }
    follow(segment.readers, node, false, resident);
}

void TaskGraph::issue(JobId job, nofail::vector<Release>& released) {
    Node& node = *jobs_.at(job);
    node.issued = true;
    for (Node::Edge& edge : node.successors) {
        if (edge.resident) {
            pass(edge, released);
        }
    }
}

void TaskGraph::pass(Node::Edge& edge, nofail::vector<Release>& released) {
    nofail::small_vector<Node::Edge*, 4> pending{&edge};
    while (!pending.empty()) {
        Node::Edge& current = *pending.back();
        pending.pop_back();
        Node& next = *current.to;
        if (std::exchange(current.passed, true) || --next.unissued > 0) {
            continue;
        }
        if (next.job && !next.released && next.waiting_for > 0) {
            released.push_back({*next.job, nullptr, true});
        }
        // A group is issued when all of its readers are.
        for (Node::Edge& onward : next.successors) {
            if (!next.job && onward.resident) {
                pending.push_back(&onward);
            }
        }
    }
}

void TaskGraph::end(JobId job, const LossPtr& failure, nofail::vector<Release>& released) {
    const NodePtr node = std::move(jobs_.extract(job).mapped());
    node->ended = true;
    node->released = true;
    if (failure) {
        node->failed = true;
        // Later readers must wait for the writers before it, which may yet fail too.
        node->issued = false;
        for (const MemoryUse& use : node->uses) {
            if (use.writes) {
                losses_.add(use.begin, use.end, failure, node->order);
            }
        }
        for (const Node::Edge& edge : node->successors) {
            if (edge.carries_data) {
                pass_on_loss(root_of(failure), *edge.to, released);
            }
        }
    }
    if (node->waiting_for == 0) {
        retire(node, released);
    }
}

void TaskGraph::pass_on_loss(const LossPtr& root, Node& to, nofail::vector<Release>& released) {
    if (root && to.job && !std::exchange(to.released, true)) {
        released.push_back({*to.job, root});
    }
}

/// Only once all of a job's predecessors have ended is it known what they have left lost. If the
/// job has succeeded, it has overwritten that. If not, its readers get it, even those that were let
/// in because the job's own failure was acknowledged.
void TaskGraph::settle_losses(const Node& node, nofail::vector<Release>& released) {
    for (const MemoryUse& written : node.uses) {
        if (written.writes && !node.failed) {
            losses_.overwrite(written.begin, written.end, node.order);
        } else if (written.writes) {
            for (const Node::Edge& edge : node.successors) {
                for (const MemoryUse& read : edge.to->uses) {
                    if (edge.carries_data && read.reads && !edge.to->released) {
                        pass_on_loss(losses_.find(std::max(read.begin, written.begin),
                                                  std::min(read.end, written.end)),
                                     *edge.to, released);
                    }
                }
            }
        }
    }
}

void TaskGraph::retire(NodePtr node, nofail::vector<Release>& released) {
    // A loop, because a chain of cancelled jobs can be deeper than the stack.
    nofail::small_vector<NodePtr, 4> pending;
    while (node) {
        node->retired = true;
        node->predecessors.clear();
        settle_losses(*node, released);
        for (Node::Edge& edge : node->successors) {
            Node& next = *edge.to;
            if (--next.waiting_for > 0) {
                pass(edge, released);
                continue;
            }
            next.unissued = 0;
            if (next.ended) {
                pending.push_back(std::move(edge.to));
            } else if (next.job && !next.released) {
                next.released = true;
                released.push_back({*next.job, nullptr});
            }
        }
        node->successors.clear();
        prune(*node);
        node = nullptr;
        if (!pending.empty()) {
            node = std::move(pending.back());
            pending.pop_back();
        }
    }
}

void TaskGraph::prune(const Node& node) {
    const auto idle = [](const NodePtr& other) { return !other || other->retired; };
    for (const MemoryUse& use : node.uses) {
        if (node.job && !use.writes) {
            continue; // A reader's segments are pruned by its group.
        }
        auto it = segments_.lower_bound(use.begin);
        while (it != segments_.end() && it->first < use.end) {
            it = idle(it->second.writer) && idle(it->second.readers) ? segments_.erase(it)
                                                                     : std::next(it);
        }
    }
}

} // namespace clsched::plan
