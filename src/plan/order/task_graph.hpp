#pragma once

#include "plan/ids.hpp"
#include "plan/order/losses.hpp"
#include "support/nofail.hpp"

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>

namespace clsched::plan {

struct MemoryUse {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    bool reads = false;
    bool writes = false;
    /// It is of a buffer, whose uses the planner keeps in order by itself once they are issued.
    bool resident = false;
};

using MemoryUses = nofail::small_vector<MemoryUse, 4>;

/// A job that no longer waits: it may start, or it never can because `lost_by` left its input
/// unwritten.
struct Release {
    JobId job{};
    LossPtr lost_by;
    /// It still waits, but only through buffers and for issued jobs. A full release follows.
    bool ahead = false;
};

/// Orders jobs by the memory they share. Its size follows the jobs that have not ended.
class TaskGraph {
public:
    /// Appends the job to `released` if it has nothing to wait for.
    void add(JobId job, std::span<const MemoryUse> uses, nofail::vector<Release>& released);

    /// Gives the job, and all that it waits for, at least this priority. Returns those among the
    /// latter whose priority has risen.
    nofail::vector<JobId> prioritise(JobId job, int priority);

    void issue(JobId job, nofail::vector<Release>& released);

    /// A job may end while it still waits. Its successors then keep waiting for its predecessors.
    ///
    /// `failure` is null for success. Otherwise what the job was to write stays lost until it is
    /// overwritten or that failure is acknowledged, so that whether a reader fails does not depend
    /// on its being submitted just before or just after the failure.
    void end(JobId job, const LossPtr& failure, nofail::vector<Release>& released);

    [[nodiscard]] Losses& losses() { return losses_; }

    [[nodiscard]] bool empty() const { return segments_.empty() && jobs_.empty(); }

private:
    struct Node;
    using NodePtr = std::shared_ptr<Node>;

    /// A job, or a group of readers that a later writer waits for as one. Without groups, a
    /// million readers of one table would be copied each time its segment is split.
    struct Node {
        struct Edge {
            NodePtr to;
            bool carries_data = false;
            bool resident = false;
            /// It no longer counts in `unissued`.
            bool passed = false;
        };

        std::optional<JobId> job;
        nofail::small_vector<Edge, 2> successors;
        nofail::small_vector<MemoryUse, 2> uses;
        /// Some may have retired.
        nofail::small_vector<std::weak_ptr<Node>, 3> predecessors;
        int priority = std::numeric_limits<int>::min();
        std::size_t waiting_for = 0;
        /// Those of them that it cannot go ahead of.
        std::size_t unissued = 0;
        bool issued = false;
        /// Its place in the order of submission.
        std::uint64_t order = 0;
        bool failed = false;
        bool released = false;
        bool ended = false;
        bool retired = false;
        /// A group that is shared by two segments, or waited for, takes no more readers.
        bool sealed = false;
    };

    struct Segment {
        std::uint64_t end = 0;
        NodePtr writer;
        NodePtr readers;
    };
    using Segments = nofail::map<std::uint64_t, Segment>;

    Segments::iterator split_at(std::uint64_t address);
    Segments::iterator isolate(std::uint64_t begin, std::uint64_t end);
    /// Returns the failure that has spoilt the bytes, if that is known already.
    LossPtr add_read(const NodePtr& node, const MemoryUse& use);
    void add_write(const NodePtr& node, const MemoryUse& use);
    static void follow(const NodePtr& node, const NodePtr& earlier, bool carries_data,
                       bool resident);
    static void pass(Node::Edge& edge, nofail::vector<Release>& released);
    static void join_readers(const NodePtr& node, Segments::value_type& entry, bool resident);
    static void pass_on_loss(const LossPtr& root, Node& to, nofail::vector<Release>& released);
    void settle_losses(const Node& node, nofail::vector<Release>& released);
    void retire(NodePtr node, nofail::vector<Release>& released);
    void prune(const Node& node);

    Segments segments_;
    nofail::unordered_map<JobId, NodePtr> jobs_;
    Losses losses_;
    std::uint64_t count_ = 0;
    /// Of any job so far. One that has it can raise no other.
    int lowest_priority_ = std::numeric_limits<int>::max();
};

} // namespace clsched::plan
