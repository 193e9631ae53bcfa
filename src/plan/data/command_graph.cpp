#include "plan/data/command_graph.hpp"

#include "support/assert.hpp"

#include <algorithm>

namespace clsched::plan {

CommandGraph::Node* CommandGraph::find(CommandId id) {
    const auto found = nodes_.find(id);
    return found == nodes_.end() ? nullptr : &found->second;
}

const CommandGraph::Node* CommandGraph::find(CommandId id) const {
    const auto found = nodes_.find(id);
    return found == nodes_.end() ? nullptr : &found->second;
}

CommandGraph::Node& CommandGraph::add_batch(BatchId batch, DeviceId device) {
    CLSCHED_ASSERT(!nodes_.contains(batch));
    Node& node = nodes_[batch];
    node.device = device;
    return node;
}

CommandId CommandGraph::add(Command command, BatchId client) {
    command.id = next_id();
    Node& node = add_batch(command.id, command.device);
    node.command = command;
    node.client = client;
    return command.id;
}

bool CommandGraph::share_a_queue(const Node& a, const Node& b) {
    return !a.command && !b.command && a.device == b.device && a.device != host_memory;
}

void CommandGraph::follow(CommandId later, CommandId earlier) {
    Node* first = earlier == later ? nullptr : find(earlier);
    if (first == nullptr) {
        return;
    }
    Node& second = nodes_.at(later);
    CLSCHED_ASSERT(second.stage != Node::Stage::started);
    const bool queued =
        share_a_queue(*first, second) || (second.command && second.command->writer == earlier);
    CommandIds& followers = queued ? first->after_start : first->after_end;
    if ((queued && first->stage == Node::Stage::started) ||
        (!followers.empty() && followers.back() == later)) {
        return;
    }
    followers.push_back(later);
    if (++second.waiting_for == 1 && second.stage == Node::Stage::sealed) {
        std::erase(ready_batches_, later);
    }
}

bool CommandGraph::is_free_to_follow(BatchId batch, CommandId earlier) const {
    const Node* other = earlier == batch ? nullptr : find(earlier);
    return other == nullptr || share_a_queue(*other, nodes_.at(batch)) ||
           std::ranges::count(other->after_end, batch) > 0;
}

void CommandGraph::seal(CommandId id) {
    Node& node = nodes_.at(id);
    node.stage = Node::Stage::sealed;
    offer(id, node);
}

void CommandGraph::offer(CommandId id, const Node& node) {
    if (node.waiting_for == 0) {
        (node.command ? ready_commands_ : ready_batches_).push_back(id);
    }
}

void CommandGraph::release(const CommandIds& followers) {
    for (const CommandId id : followers) {
        if (Node* node = find(id)) {
            --node->waiting_for;
            offer(id, *node);
        }
    }
}

nofail::vector<Command> CommandGraph::take_ready_commands() {
    nofail::vector<Command> commands;
    for (const CommandId id : std::exchange(ready_commands_, {})) {
        Node& node = nodes_.at(id);
        node.stage = Node::Stage::started;
        commands.push_back(*node.command);
    }
    return commands;
}

void CommandGraph::start(BatchId batch) {
    Node& node = nodes_.at(batch);
    CLSCHED_ASSERT(node.stage == Node::Stage::sealed && node.waiting_for == 0);
    node.stage = Node::Stage::started;
    release(std::exchange(node.after_start, {}));
}

std::optional<CommandGraph::Node> CommandGraph::succeed(CommandId id) {
    const auto entry = nodes_.extract(id);
    if (!entry) {
        return std::nullopt;
    }
    CLSCHED_ASSERT(entry.mapped().stage == Node::Stage::started);
    release(entry.mapped().after_end);
    return std::move(entry.mapped());
}

bool CommandGraph::abandon_all_on(DeviceId device) {
    const auto is_there = [&](const auto& entry) { return entry.second.device == device; };
    const bool any = std::ranges::any_of(nodes_, is_there);
    std::erase_if(nodes_, [&](const auto& entry) {
        return is_there(entry) && entry.second.stage == Node::Stage::started;
    });
    return any;
}

nofail::vector<BatchId> CommandGraph::drop_unstarted() {
    ready_batches_.clear();
    ready_commands_.clear();
    nofail::vector<BatchId> batches;
    std::erase_if(nodes_, [&](const auto& entry) {
        const bool goes = entry.second.stage != Node::Stage::started;
        if (goes && !entry.second.command) {
            batches.push_back(entry.first);
        }
        return goes;
    });
    std::ranges::sort(batches);
    return batches;
}

void CommandGraph::forget_ended(CommandIds& ids) const {
    const auto ended =
        std::ranges::remove_if(ids, [&](CommandId id) { return !nodes_.contains(id); });
    ids.erase(ended.begin(), ended.end());
}

void CommandGraph::remember(CommandIds& ids, CommandId id) const {
    if (!ids.empty() && ids.back() == id) {
        return;
    }
    if (ids.size() == ids.capacity()) {
        forget_ended(ids);
        ids.reserve(2 * ids.size());
    }
    ids.push_back(id);
}

void CommandGraph::check_invariants() const {
    nofail::unordered_map<CommandId, std::size_t> edges;
    for (const auto& [id, node] : nodes_) {
        for (const CommandIds* followers : {&node.after_start, &node.after_end}) {
            for (const CommandId follower : *followers) {
                ++edges[follower];
            }
        }
    }
    for (const auto& [id, node] : nodes_) {
        support::ensure(node.stage != Node::Stage::open, "every command has been sealed");
        support::ensure(node.waiting_for == edges[id],
                        "a command waits only for those in the graph");
        support::ensure(node.waiting_for == 0 || node.stage != Node::Stage::started,
                        "no command starts before its predecessors");
    }
}

} // namespace clsched::plan
