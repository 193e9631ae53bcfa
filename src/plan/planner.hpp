#pragma once

#include "plan/balancing/auction.hpp"
#include "plan/balancing/work_queue.hpp"
#include "plan/placing/affinity.hpp"
#include "plan/placing/placement.hpp"
#include "plan/specs.hpp"
#include "plan/state.hpp"
#include "support/nofail.hpp"

#include <memory>
#include <optional>
#include <span>

namespace clsched::plan {

/// Why a device was lost, as far as it concerns the work that it held.
struct Blame {
    /// The attempt it failed on. Its other attempts run again at no cost to their retries.
    std::optional<AttemptId> attempt;
    bool in_kernel = false;
};

struct Claim {
    /// For each attempt of the batch, whether it has won its chunk.
    nofail::vector<bool> won;
    /// The attempts that have just lost to these. They must stop reading the job's memory.
    nofail::vector<AttemptId> losers;
};

/// What there is for one device besides the batches that it has been sent.
struct Prospects {
    bool waiting_for_data = false;
    bool could_take = false;
    bool waiting_for_build = false;
    /// A job that it may run is under way, there or elsewhere.
    bool job_running = false;
};

/// Decides who runs what. It is a state machine with no threads, clock or OpenCL in it: tell it
/// what has happened, then call `dispatch`. Not thread-safe.
///
/// Events about a batch or a job that it no longer knows are ignored, since they can always be
/// overtaken by a lost device or a cancel.
class Planner {
public:
    explicit Planner(std::span<const DeviceSpec> devices);

    /// The one copy of this set, which lives as long as the planner.
    const DeviceSet* intern(DeviceSet devices);

    void set_build(SequenceId kind, DeviceId device, Build build);
    /// The kind must have no jobs.
    void forget(SequenceId kind);
    /// Whether no device of the set runs the kind now, or is about to.
    [[nodiscard]] bool hopeless(SequenceId kind, const DeviceSet& devices) const;

    /// The job's inputs are ready. Its id may be used again once it has ended.
    void enqueue(JobId job, const JobSpec& spec);
    /// Whether the job would be placed. It may then be enqueued as soon as the jobs that it follows
    /// through buffers have been issued.
    [[nodiscard]] bool would_place(const JobSpec& spec);
    void raise_priority(JobId job, int priority);
    /// Starts no more of the job. It ends once its claimed chunks are committed.
    void stop(JobId job);

    /// Asks to write a batch's results. Asking again only changes the hold.
    Claim claim(BatchId batch, Hold hold);
    /// The device is done with the batch. Each chunk that it won still needs its `commit`.
    /// `representative` is false if part of it was skipped, so that its time says nothing.
    void finish(BatchId batch, bool representative, Seconds now);
    void commit(const Piece& piece);

    /// The device cannot run this attempt's job, through no fault of its own, and gets no more of
    /// it.
    void reject(AttemptId attempt);
    /// The batch did not run, and its chunks wait again.
    void give_back(BatchId batch, Seconds now);
    /// Only the attempts before this one go on. The chunks of the rest wait again.
    void cut_short(AttemptId first_dropped);
    /// Before either of those, if the attempt may have written to its buffers.
    void poison(AttemptId attempt, const Cause& cause);
    /// The device ran out of memory while it held `in_use` bytes.
    void shrink(DeviceId device, std::uint64_t in_use, Seconds now);

    /// Takes back all that the device held. Its builds and speeds are forgotten.
    void lose(DeviceId device, Health health, const Blame& blame, const Cause& cause);
    void set_health(DeviceId device, Health health);

    void add_buffer(BufferId buffer, std::uint64_t bytes);
    /// No job uses it.
    void drop_buffer(BufferId buffer);
    [[nodiscard]] nofail::vector<Residency::Run> runs(BufferId buffer) const {
        return residency_.runs(buffer);
    }
    void finish_command(const Command& command, Seconds started, Seconds now);
    /// There was no memory for the window.
    void refuse_command(const Command& command, Seconds now);

    [[nodiscard]] Prospects prospects_of(DeviceId device) const;
    [[nodiscard]] std::size_t job_count() const { return jobs_.size(); }

    /// Call it again once its endings and issued jobs have been acted on.
    Decisions dispatch(Seconds now);

private:
    KernelSequence& kind_of(SequenceId id);
    Lane& lane_for(const JobSpec& spec);
    [[nodiscard]] bool hopeless(const KernelSequence& kind, const DeviceSet& devices) const;
    void requeue(const std::shared_ptr<Job>& job);
    void dequeue(Job& job);
    void update_capacity(DeviceId device);
    void settle(Job& job);
    void conclude(Job& job, Outcome outcome);
    void record_speed(const Batch& batch, Seconds now);
    void close(Batch& batch, Seconds now);

    // In recovery.cpp.
    void withdraw(Batch& batch, std::size_t position);
    void exclude(Job& job, DeviceId device);
    void charge(Chunk& chunk, bool in_kernel);
    void assess(const Batch& batch, const Blame& blame);
    void end_hopeless_jobs();

    // In dispatch.cpp.
    void serve_lanes(bool with_buffers, Seconds now);
    void assign(Lane& lane, const Offer& offer, Seconds now);
    void speculate(Seconds now);
    Batch& open_batch(DeviceId device, const std::shared_ptr<Profile>& profile, Seconds now);
    static void add_attempt(Batch& batch, const std::shared_ptr<Chunk>& chunk);
    static std::shared_ptr<Chunk> make_chunk(const std::shared_ptr<Job>& job, const Span& span);
    void send(Batch& batch, bool may_wait);
    void occupy(Batch& batch);
    void announce(Batch& batch);

    // In planner_placing.cpp.
    void start_trial_run(const JobSpec& spec, Lane& lane);
    void place_jobs(Seconds now);
    bool place_whole(const std::shared_ptr<Job>& job, Seconds now);
    [[nodiscard]] bool is_mergeable(const Job& job, DeviceId device) const;
    bool merge(const std::shared_ptr<Job>& job, const Placement& placement);
    bool place_split(const std::shared_ptr<Job>& job, Seconds now);
    void place_share(const std::shared_ptr<Job>& job, const std::shared_ptr<Partition>& partition,
                     const Partition::Share& share, std::uint64_t edge, Seconds now);
    static Accesses hints_for(const JobSpec& job, const Partition::Share& share,
                              const Device& device);

    // In planner_data.cpp.
    void screen(Job& job);
    bool verify(Job& job);
    [[nodiscard]] Demand demand_for(const Batch& batch, Seconds due) const;
    static void add_to_demand(Demand& demand, const JobSpec& job, const Span& span);
    [[nodiscard]] Demand demand_of_attempts(const Batch& batch, Seconds due) const;
    [[nodiscard]] bool is_crowded(const JobSpec& job, const Offer& offer) const;
    [[nodiscard]] bool needs_admission(const Batch& batch) const;
    void admit(Batch& batch, const Accesses& hints, Seconds due);
    void hold(Batch& batch, const Accesses& hints, Seconds due);
    void unhold(Batch& batch);
    void start_admitted(Batch& batch, Seconds now);
    void start_ready(bool all, Seconds now);
    bool mend(Seconds now);
    [[nodiscard]] bool has_unreported_failure() const;

    Devices devices_;
    nofail::set<DeviceId> with_capacity_;
    nofail::set<DeviceSet> sets_;
    nofail::unordered_map<SequenceId, KernelSequence> kinds_;
    nofail::unordered_map<JobId, std::shared_ptr<Job>> jobs_;
    nofail::unordered_map<BatchId, Batch> batches_;
    WorkQueue queue_;
    bool hope_changed_ = false;
    /// Since races were last looked for, and when to look again even if not.
    bool loads_changed_ = false;
    Seconds review_at_ = never;
    Decisions decisions_;

    Residency residency_;
    Affinities affinities_;
    nofail::map<Job::PlacingKey, std::shared_ptr<Job>> placing_;
    nofail::set<DeviceId> has_ready_;
    nofail::vector<BufferId> dropped_buffers_;
    std::uint64_t placing_count_ = 0;
    bool may_place_more_ = false;
    /// The residency's plan no longer holds, and then has been dropped.
    bool troubled_ = false;
    bool paused_ = false;
    std::uint64_t epoch_ = 1;
    /// Issued jobs that have failed and not yet ended.
    std::size_t failing_ = 0;
};

} // namespace clsched::plan
