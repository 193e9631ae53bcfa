#pragma once

#include "plan/data/command.hpp"
#include "support/nofail.hpp"

#include <optional>

namespace clsched::plan {

/// Any of these may have ended, and is then no longer in the graph.
using CommandIds = nofail::small_vector<CommandId, 2>;

/// Says when each unfinished command may start. Ids that it does not know count as ended.
class CommandGraph {
public:
    struct Node {
        enum class Stage : std::uint8_t { open, sealed, started };

        DeviceId device{};
        /// Not set for a batch.
        std::optional<Command> command;
        /// The batch for whose sake it runs.
        BatchId client{};

        // A batch's.
        Regions writes;
        std::uint64_t transient = 0;
        Seconds due = 0;

        Stage stage = Stage::open;
        std::size_t waiting_for = 0;
        CommandIds after_start;
        CommandIds after_end;
    };

    CommandId next_id() { return CommandId{++count_}; }

    /// A new command takes its predecessors by `follow`, and cannot start before its `seal`.
    Node& add_batch(BatchId batch, DeviceId device);
    CommandId add(Command command, BatchId client);
    /// A sealed batch that must wait again is no longer among the ready ones.
    void follow(CommandId later, CommandId earlier);
    void seal(CommandId id);
    /// Whether following `earlier` would make the batch wait for no new transfer or device.
    [[nodiscard]] bool is_free_to_follow(BatchId batch, CommandId earlier) const;

    nofail::vector<BatchId> take_ready_batches() { return std::exchange(ready_batches_, {}); }
    /// The commands count as started.
    nofail::vector<Command> take_ready_commands();
    /// The batch has gone to its device, which runs such batches in order.
    void start(BatchId batch);
    /// Returns the command, unless it is unknown.
    std::optional<Node> succeed(CommandId id);
    /// What follows the command can then never start, and must be dropped.
    void abandon(CommandId id) { nodes_.erase(id); }
    /// Abandons what has started on the device. False if it has no commands at all.
    bool abandon_all_on(DeviceId device);
    /// Forgets the commands that have not started, and returns the batches among them, in order.
    nofail::vector<BatchId> drop_unstarted();

    /// Null if it has ended.
    [[nodiscard]] Node* find(CommandId id);
    [[nodiscard]] const Node* find(CommandId id) const;
    [[nodiscard]] bool empty() const { return nodes_.empty(); }

    /// Appends to a list that stays no longer than twice its unfinished commands.
    void remember(CommandIds& ids, CommandId id) const;
    void forget_ended(CommandIds& ids) const;

    /// They hold unless a command has been abandoned since the last `drop_unstarted`.
    void check_invariants() const;

private:
    /// Whether a device's own queue keeps the two in order, with no word from the host.
    static bool share_a_queue(const Node& a, const Node& b);
    void release(const CommandIds& followers);
    void offer(CommandId id, const Node& node);

    nofail::unordered_map<CommandId, Node> nodes_;
    std::uint64_t count_ = 0;
    nofail::vector<BatchId> ready_batches_;
    nofail::vector<CommandId> ready_commands_;
};

} // namespace clsched::plan
