#pragma once

#include "plan/ids.hpp"
#include "plan/order/losses.hpp"
#include "region/region_map.hpp"
#include "support/nofail.hpp"

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>

namespace clsched::plan {

/// What the graph has found out about one job.
struct Notice {
    enum class Kind : std::uint8_t {
        /// The job waits for nothing.
        ready,
        /// The job waits only through Buffers and for issued jobs, so the planner can keep that
        /// order by itself. `ready` or `input_lost` follows.
        may_go_ahead,
        /// The job can never run, because of `loss`.
        input_lost,
        /// A job of higher `priority` waits for this one.
        raised,
    };

    JobId job{};
    Kind kind = Kind::ready;
    LossPtr loss = nullptr;
    int priority = 0;
};

/// Orders jobs by the data that they share. Its size follows the jobs that have not ended.
class TaskGraph {
public:
    /// The job's priority passes to all that it waits for.
    void add(JobId job, std::span<const region::Footprint> footprints, int priority);
    /// The planner has placed the job.
    void issue(JobId job);

    /// A job may end while it still waits. Its successors then keep waiting for its predecessors.
    ///
    /// `loss` is null for success. Otherwise what the job was to write stays lost until it is
    /// overwritten or that loss is acknowledged, so that whether a reader fails does not depend on
    /// its being submitted just before or just after the failure.
    void end(JobId job, const LossPtr& loss);

    [[nodiscard]] bool has_notices() const { return !notices_.empty(); }
    /// The oldest, if there is any.
    std::optional<Notice> take_notice();

    [[nodiscard]] Losses& losses() { return losses_; }
    /// Whether a job that has not ended is to write any of it.
    [[nodiscard]] bool has_writer(const region::Region& region) const;
    [[nodiscard]] bool empty() const {
        return segments_.empty() && jobs_.empty() && wide_reads_.empty();
    }
    void check_invariants() const;

private:
    struct Node;
    using NodePtr = std::shared_ptr<Node>;

    /// A job, or a group of them that later ones wait for as one. Without groups, a million readers
    /// of one table would be copied each time its segment is split.
    struct Node {
        enum class Stage : std::uint8_t {
            waiting,
            /// Its `ready` or `input_lost` has been given.
            released,
            /// It has ended, or is a group, and waits only to pass its predecessors' ends on.
            ended,
            retired,
        };

        struct Edge {
            NodePtr to;
            bool carries_data = false;
            /// It is only through Buffers.
            bool resident = false;
            /// It no longer counts in `unissued`.
            bool passed = false;
        };

        std::optional<JobId> job;
        Stage stage = Stage::waiting;
        nofail::small_vector<Edge, 2> successors;
        /// Some may have retired.
        nofail::small_vector<std::weak_ptr<Node>, 3> predecessors;
        std::size_t waiting_for = 0;
        /// The predecessors that it cannot go ahead of.
        std::size_t unissued = 0;
        int priority = std::numeric_limits<int>::min();

        // A job's.
        nofail::small_vector<region::Footprint, 2> footprints;
        /// Its place in the order of submission.
        std::uint64_t order = 0;
        bool issued = false;
        bool failed = false;

        // A group's.
        /// The bytes that its members have in common.
        region::Region region;
        /// It is a segment's, which may be removed when the group retires.
        bool prunes = false;
    };

    /// Who last wrote some bytes, and the group that has read them since.
    struct Segment {
        NodePtr writer;
        NodePtr readers;
    };

    /// A region of many segments that is being read. It stands beside them, so that each further
    /// reader costs two edges and not two for each segment.
    struct WideRead {
        region::Region region;
        /// The group of the segments' writers, which is null if there are none. Unset until needed.
        std::optional<NodePtr> writers;
        NodePtr readers;
    };

    static bool is_live(const NodePtr& node) { return node && node->stage != Node::Stage::retired; }
    static void follow(const NodePtr& node, const NodePtr& earlier, bool carries_data,
                       bool resident);
    static void join(NodePtr& group, const NodePtr& member, const region::Region& region,
                     bool carries_data);
    static nofail::small_vector<Node*, 8> readers_of(const Node& writer);

    WideRead* wide_read_of(const region::Region& region);
    /// Returns the loss of the region, if that is known already.
    LossPtr follow_writers(const NodePtr& node, const region::Region& region);
    void add_write(const NodePtr& node, const region::Footprint& footprint);
    void join_readers(const NodePtr& node, const region::Region& region);
    void release(Node& node, const LossPtr& loss);
    void pass(Node::Edge& edge);
    void pass_on_priorities();
    void confirm_losses(const Node& node);
    void retire(NodePtr node);
    void prune(const Node& node);

    region::RegionMap<Segment> segments_;
    nofail::vector<WideRead> wide_reads_;
    nofail::unordered_map<JobId, NodePtr> jobs_;
    Losses losses_;
    nofail::deque<Notice> notices_;
    std::uint64_t count_ = 0;

    /// Jobs whose priority has yet to pass to their predecessors.
    nofail::vector<NodePtr> urgent_;
    /// How many edges that may still visit.
    std::int64_t priority_credit_ = 0;
    /// Of any job so far. A job that has it can raise no other.
    int lowest_priority_ = std::numeric_limits<int>::max();
};

} // namespace clsched::plan
