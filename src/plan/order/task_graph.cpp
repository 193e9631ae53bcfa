#include "plan/order/task_graph.hpp"

#include "support/tuning.hpp"

#include <algorithm>
#include <utility>

namespace clsched::plan {

using region::Footprint;
using region::Region;

namespace {

bool is_resident(const Region& region) {
    return region.data != region::user_memory;
}

} // namespace

void TaskGraph::add(JobId job, std::span<const Footprint> footprints, int priority) {
    CLSCHED_ASSERT(!jobs_.contains(job));
    const auto node = nofail::make_shared<Node>();
    node->job = job;
    node->order = ++count_;
    node->priority = priority;
    node->footprints.assign(footprints.begin(), footprints.end());
    // Reads go first: a write replaces the record of who wrote before.
    LossPtr loss;
    for (const Footprint& footprint : footprints) {
        if (LossPtr found = follow_writers(node, footprint.input())) {
            loss = std::move(found);
        }
    }
    for (const Footprint& footprint : footprints) {
        add_write(node, footprint);
    }
    // Joining after the writes keeps a job from waiting for a group that holds itself.
    for (const Footprint& footprint : footprints) {
        if (!footprint.output().contains(footprint.input())) {
            join_readers(node, footprint.input());
        }
    }
    std::erase_if(wide_reads_, [](const WideRead& wide) { return !wide.readers; });
    jobs_.emplace(job, node);

    lowest_priority_ = std::min(lowest_priority_, priority);
    if (priority > lowest_priority_ && node->waiting_for > 0) {
        urgent_.push_back(node);
    }
    pass_on_priorities();
    if (node->waiting_for == 0 || loss) {
        release(*node, loss);
    } else if (node->unissued == 0) {
        notices_.push_back({job, Notice::Kind::may_go_ahead});
    }
}

std::optional<Notice> TaskGraph::take_notice() {
    if (notices_.empty()) {
        return std::nullopt;
    }
    Notice notice = std::move(notices_.front());
    notices_.pop_front();
    return notice;
}

TaskGraph::WideRead* TaskGraph::wide_read_of(const Region& region) {
    const auto found = std::ranges::find(wide_reads_, region, &WideRead::region);
    return found == wide_reads_.end() ? nullptr : &*found;
}

LossPtr TaskGraph::follow_writers(const NodePtr& node, const Region& region) {
    WideRead* wide = wide_read_of(region);
    if (wide != nullptr && !wide->writers && !losses_.find(region)) {
        NodePtr& writers = wide->writers.emplace();
        segments_.read(region, [&](const Region&, const Segment& segment) {
            join(writers, segment.writer, region, true);
        });
    }
    if (wide != nullptr && wide->writers) {
        follow(node, *wide->writers, true, is_resident(region));
        return nullptr;
    }
    LossPtr loss;
    std::size_t count = 0;
    std::uint64_t unchecked = region.begin;
    const auto check_up_to = [&](std::uint64_t end) {
        loss = loss ? loss : losses_.find({region.data, unchecked, end});
    };
    segments_.read(region, [&](const Region& part, const Segment& segment) {
        // A writer that is still to come may mend the bytes, and passes on its own failure.
        if (is_live(segment.writer) && !segment.writer->failed) {
            check_up_to(part.begin);
            unchecked = part.end;
        }
        follow(node, segment.writer, true, is_resident(region));
        ++count;
    });
    check_up_to(region.end);
    if (wide == nullptr && count >= tuning::segments_of_a_wide_read &&
        wide_reads_.size() < tuning::most_wide_reads) {
        wide_reads_.push_back({region, std::nullopt, nullptr});
    }
    return loss;
}

void TaskGraph::add_write(const NodePtr& node, const Footprint& footprint) {
    const Region region = footprint.output();
    bool replaces_a_writer = false;
    segments_.assign(region, {node, nullptr}, [&](const Region&, const Segment& segment) {
        replaces_a_writer |= is_live(segment.writer);
        follow(node, segment.writer, false, is_resident(region));
        follow(node, segment.readers, false, is_resident(region));
    });
    for (WideRead& wide : wide_reads_) {
        if (!wide.region.overlaps(region)) {
            continue;
        }
        follow(node, wide.readers, false, is_resident(region));
        if (replaces_a_writer && !footprint.input().contains(region)) {
            // The failure of the writer that it replaces must no longer reach the readers.
            wide.writers.reset();
        } else if (wide.writers) {
            join(*wide.writers, node, wide.region, true);
        }
    }
}

void TaskGraph::join_readers(const NodePtr& node, const Region& region) {
    if (WideRead* wide = wide_read_of(region)) {
        join(wide->readers, node, region, false);
        return;
    }
    segments_.update(region, [&](const Region& part, Segment& segment) {
        if (segment.writer != node) {
            join(segment.readers, node, part, false);
            segment.readers->prunes = true;
        }
    });
}

void TaskGraph::follow(const NodePtr& node, const NodePtr& earlier, bool carries_data,
                       bool resident) {
    if (!is_live(earlier) || earlier == node) {
        return;
    }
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
        const auto gone = std::ranges::remove_if(
            predecessors, [](const std::weak_ptr<Node>& weak) { return !is_live(weak.lock()); });
        predecessors.erase(gone.begin(), gone.end());
    }
    predecessors.emplace_back(earlier);
}

/// A group that is waited for, or whose segment has been split, takes no more members. A new group
/// then stands for it and the member.
void TaskGraph::join(NodePtr& group, const NodePtr& member, const Region& region,
                     bool carries_data) {
    if (!is_live(member)) {
        return;
    }
    if (!is_live(group) || !group->successors.empty() || group->region != region) {
        const auto larger = nofail::make_shared<Node>();
        larger->stage = Node::Stage::ended;
        larger->region = region;
        follow(larger, group, carries_data, is_resident(region));
        group = larger;
    }
    follow(group, member, carries_data, is_resident(region));
}

/// The jobs that wait for the writer's data, directly or through groups.
nofail::small_vector<TaskGraph::Node*, 8> TaskGraph::readers_of(const Node& writer) {
    nofail::small_vector<Node*, 8> readers;
    nofail::small_vector<const Node*, 4> pending{&writer};
    while (!pending.empty()) {
        const Node& node = *pending.back();
        pending.pop_back();
        for (const Node::Edge& edge : node.successors) {
            if (edge.carries_data && !edge.to->job) {
                pending.push_back(edge.to.get());
            } else if (edge.carries_data && edge.to->stage == Node::Stage::waiting) {
                readers.push_back(edge.to.get());
            }
        }
    }
    return readers;
}

void TaskGraph::release(Node& node, const LossPtr& loss) {
    if (node.stage == Node::Stage::waiting) {
        node.stage = Node::Stage::released;
        notices_.push_back(
            {*node.job, loss ? Notice::Kind::input_lost : Notice::Kind::ready, loss});
    }
}

/// Each job that comes or goes pays for a few edges of these walks. That is ample unless
/// priorities rise all along a chain, whose walks then wait and are made together.
void TaskGraph::pass_on_priorities() {
    priority_credit_ = std::min(priority_credit_ + tuning::priority_credit_per_job,
                                tuning::priority_credit_per_job * (std::ssize(jobs_) + 64));
    if (urgent_.empty() || priority_credit_ <= 0) {
        return;
    }
    std::ranges::sort(urgent_, {}, [](const NodePtr& node) { return node->priority; });
    while (!urgent_.empty()) {
        const NodePtr node = std::move(urgent_.back());
        urgent_.pop_back();
        priority_credit_ -= std::ssize(node->predecessors);
        for (const std::weak_ptr<Node>& weak : node->predecessors) {
            const NodePtr earlier = weak.lock();
            if (is_live(earlier) && earlier->priority < node->priority) {
                earlier->priority = node->priority;
                urgent_.push_back(earlier);
                if (earlier->stage != Node::Stage::ended) {
                    notices_.push_back(
                        {*earlier->job, Notice::Kind::raised, nullptr, node->priority});
                }
            }
        }
    }
}

bool TaskGraph::has_writer(const region::Region& region) const {
    bool found = false;
    segments_.read(region, [&](const region::Region&, const Segment& segment) {
        found |= is_live(segment.writer);
    });
    return found;
}

void TaskGraph::issue(JobId job) {
    Node& node = *jobs_.at(job);
    node.issued = true;
    for (Node::Edge& edge : node.successors) {
        if (edge.resident) {
            pass(edge);
        }
    }
}

void TaskGraph::pass(Node::Edge& edge) {
    nofail::small_vector<Node::Edge*, 4> pending{&edge};
    while (!pending.empty()) {
        Node::Edge& current = *pending.back();
        pending.pop_back();
        Node& next = *current.to;
        if (std::exchange(current.passed, true) || --next.unissued > 0) {
            continue;
        }
        if (next.stage == Node::Stage::waiting && next.waiting_for > 0) {
            notices_.push_back({*next.job, Notice::Kind::may_go_ahead});
        }
        // A group is issued when all of its members are.
        for (Node::Edge& onward : next.successors) {
            if (!next.job && onward.resident) {
                pending.push_back(&onward);
            }
        }
    }
}

void TaskGraph::end(JobId job, const LossPtr& loss) {
    CLSCHED_ASSERT(jobs_.contains(job));
    const NodePtr node = std::move(jobs_.extract(job).mapped());
    node->stage = Node::Stage::ended;
    if (loss) {
        node->failed = true;
        // Later readers must wait for the writers before it, which may yet fail too.
        node->issued = false;
        for (const Footprint& footprint : node->footprints) {
            losses_.add(footprint.output(), loss, node->order);
            for (WideRead& wide : wide_reads_) {
                if (wide.region.overlaps(footprint.output())) {
                    wide.writers.reset();
                }
            }
        }
        for (Node* reader : readers_of(*node)) {
            release(*reader, root_of(loss));
        }
    }
    if (node->waiting_for == 0) {
        retire(node);
    }
    pass_on_priorities();
}

/// Only once all of a job's predecessors have ended is it known what they have left lost. If the
/// job has succeeded, it has overwritten that. If not, its readers get it, even those that were let
/// in because the job's own failure was acknowledged.
void TaskGraph::confirm_losses(const Node& node) {
    if (!node.failed) {
        for (const Footprint& written : node.footprints) {
            losses_.overwrite(written.output(), node.order);
        }
        return;
    }
    for (Node* reader : readers_of(node)) {
        for (const Footprint& written : node.footprints) {
            for (const Footprint& read : reader->footprints) {
                if (const LossPtr loss = losses_.find(read.input() & written.output())) {
                    release(*reader, loss);
                }
            }
        }
    }
}

void TaskGraph::retire(NodePtr node) {
    // A loop, because a chain of cancelled jobs can be deeper than the stack.
    nofail::small_vector<NodePtr, 4> pending{std::move(node)};
    while (!pending.empty()) {
        node = std::move(pending.back());
        pending.pop_back();
        node->stage = Node::Stage::retired;
        node->predecessors.clear();
        confirm_losses(*node);
        for (Node::Edge& edge : node->successors) {
            Node& next = *edge.to;
            if (--next.waiting_for > 0) {
                pass(edge);
                continue;
            }
            next.unissued = 0;
            if (next.stage == Node::Stage::ended) {
                pending.push_back(std::move(edge.to));
            } else {
                release(next, nullptr);
            }
        }
        node->successors.clear();
        prune(*node);
    }
}

void TaskGraph::prune(const Node& node) {
    const auto is_idle = [](const Segment& segment) {
        return !is_live(segment.writer) && !is_live(segment.readers);
    };
    // A reader's segments are pruned by its group.
    for (const Footprint& footprint : node.footprints) {
        segments_.prune(footprint.output(), is_idle);
    }
    if (node.prunes) {
        segments_.prune(node.region, is_idle);
    }
    std::erase_if(wide_reads_, [](const WideRead& wide) { return !is_live(wide.readers); });
}

void TaskGraph::check_invariants() const {
    segments_.check_invariants();
    for (const auto& [job, node] : jobs_) {
        std::size_t edges = 0;
        std::size_t unpassed = 0;
        nofail::set<NodePtr> predecessors;
        for (const std::weak_ptr<Node>& weak : node->predecessors) {
            const NodePtr earlier = weak.lock();
            if (!is_live(earlier) || !predecessors.insert(earlier).second) {
                continue;
            }
            for (const Node::Edge& edge : earlier->successors) {
                edges += edge.to == node ? 1U : 0U;
                unpassed += edge.to == node && !edge.passed ? 1U : 0U;
            }
        }
        support::ensure(edges == node->waiting_for && unpassed == node->unissued,
                        "a job's counts are those of the edges that lead to it");
        support::ensure(edges > 0 || node->stage == Node::Stage::released,
                        "a job that waits for nothing has been released");
    }
}

} // namespace clsched::plan
