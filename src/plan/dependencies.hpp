#pragma once

#include "plan/ids.hpp"

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace clsched::plan {

struct MemoryUse {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    bool reads = false;
    bool writes = false;
    /// It is of a buffer, whose uses the planner keeps in order by itself once they are issued.
    bool resident = false;
};

using MemoryUses = boost::container::small_vector<MemoryUse, 4>;

/// A job that no longer waits: it may start, or it never can because `lost_by` left its input
/// unwritten.
struct Release {
    JobId job{};
    std::optional<JobId> lost_by;
    /// It still waits, but only through buffers and for issued jobs. A full release follows.
    bool ahead = false;
};

/// Orders jobs by the memory they share. Its size follows the jobs that have not ended.
class Dependencies {
public:
    /// Appends the job to `released` if it has nothing to wait for.
    void add(JobId job, std::span<const MemoryUse> uses, std::vector<Release>& released);

    /// Gives the job, and all that it waits for, at least this priority. Returns those among the
    /// latter whose priority has risen.
    std::vector<JobId> prioritise(JobId job, int priority);

    void issue(JobId job, std::vector<Release>& released);

    /// A job may end while it still waits. Its successors then keep waiting for its predecessors.
    ///
    /// What an unsuccessful job was to write stays spoilt until `forgive`, so that whether a reader
    /// fails does not depend on its being submitted just before or just after the failure.
    void end(JobId job, bool succeeded, std::vector<Release>& released);

    /// The application knows that the job failed, so its memory, and that of the jobs that failed
    /// because of it, may have been refilled or freed.
    /// Returns the job whose failure started that chain.
    std::optional<JobId> forgive(JobId job);
    void forgive_all();
    /// Just these bytes, which have been freed without the application having learnt of a failure.
    void forgive(std::uint64_t begin, std::uint64_t end);
    /// Now and then, forgets and returns the failures whose memory has all been overwritten since.
    std::vector<JobId> sweep();
    /// No job that has not ended uses this memory, and it is about to be freed.
    void forget(std::uint64_t begin, std::uint64_t end);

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
        boost::container::small_vector<Edge, 2> successors;
        boost::container::small_vector<MemoryUse, 2> uses;
        /// Some may have retired.
        boost::container::small_vector<std::weak_ptr<Node>, 3> predecessors;
        int priority = std::numeric_limits<int>::min();
        std::size_t waiting_for = 0;
        /// Those of them that it cannot go ahead of.
        std::size_t unissued = 0;
        bool issued = false;
        /// The job whose failure spoilt what this one was to write.
        std::optional<JobId> spoilt_by;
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
    using Segments = std::map<std::uint64_t, Segment>;

    Segments::iterator split_at(std::uint64_t address);
    Segments::iterator isolate(std::uint64_t begin, std::uint64_t end);
    void add_read(const NodePtr& node, const MemoryUse& use);
    void add_write(const NodePtr& node, const MemoryUse& use);
    static void follow(const NodePtr& node, const NodePtr& earlier, bool carries_data,
                       bool resident);
    static void pass(Node::Edge& edge, std::vector<Release>& released);
    static void join_readers(const NodePtr& node, Segments::value_type& entry, bool resident);
    static void pass_on_loss(const Node& from, Node& to, std::vector<Release>& released);
    void retire(NodePtr node, std::vector<Release>& released);
    void prune(const Node& node);

    Segments segments_;
    std::unordered_map<JobId, NodePtr> jobs_;
    /// Unforgiven jobs by the failure that started their chain, and the reverse.
    std::unordered_map<JobId, std::vector<NodePtr>> chains_;
    std::unordered_map<JobId, JobId> chain_of_;
    std::size_t sweep_at_ = 64;
    /// Of any job so far. One that has it can raise no other.
    int lowest_priority_ = std::numeric_limits<int>::max();
};

} // namespace clsched::plan
