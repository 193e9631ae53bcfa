#pragma once

#include "plan/balancing/work_queue.hpp"
#include "plan/cost/cost_model.hpp"
#include "plan/data/data_planner.hpp"
#include "plan/state.hpp"

namespace clsched::plan {

/// Follows each job from its arrival to its ending, and keeps it in the queue where it waits.
/// Calls about a job that has ended are ignored, since they can always be overtaken by a failure.
class JobTracker {
public:
    using PlacingQueue = nofail::map<Job::PlacingKey, std::shared_ptr<Job>>;

    JobTracker(const Devices& devices, CostModel& costs, DataPlanner& data, Changes& changes,
               Decisions& decisions)
        : devices_(devices), costs_(costs), data_(data), changes_(changes), decisions_(decisions) {}

    /// The id may be used again once the job has ended.
    void add(JobId id, const JobSpec& spec, Job::Route route);
    void raise_priority(JobId id, int priority);
    /// Starts no more of the job. It ends once its claimed chunks are committed.
    void stop(JobId id);
    /// The results of a claimed chunk are in place.
    void commit(const Piece& piece);

    /// Files the job, or takes it out, to match what it has waiting.
    void requeue(const std::shared_ptr<Job>& job);
    /// All that the job had waiting is in placed batches.
    void issue(Job& job);
    /// The device gets no more of the job.
    void exclude(const std::shared_ptr<Job>& job, DeviceId device);
    /// The job takes no more devices. The caller of these two keeps it alive.
    void conclude(Job& job, Outcome outcome);
    void finish_if_done(Job& job);

    /// Concludes the job, and returns false, if some of what it has yet to read is lost.
    bool check_inputs(Job& job);
    /// The same for all jobs that wait in lanes. The others are checked as they are placed.
    void check_all_inputs();
    void end_hopeless_jobs();

    [[nodiscard]] WorkQueue& work_queue() { return work_queue_; }
    [[nodiscard]] const WorkQueue& work_queue() const { return work_queue_; }
    [[nodiscard]] const PlacingQueue& placing_queue() const { return placing_queue_; }
    [[nodiscard]] std::size_t size() const { return jobs_.size(); }
    /// Whether a job has failed that others may have been placed behind, and they have not heard.
    [[nodiscard]] bool has_unreported_failure() const;

    void check_invariants() const;

private:
    void dequeue(Job& job);
    void exclude_misfits(const std::shared_ptr<Job>& job);

    const Devices& devices_;
    CostModel& costs_;
    DataPlanner& data_;
    Changes& changes_;
    Decisions& decisions_;

    nofail::unordered_map<JobId, std::shared_ptr<Job>> jobs_;
    WorkQueue work_queue_;
    PlacingQueue placing_queue_;
    std::uint64_t placing_tickets_ = 0;
    /// Issued jobs that are concluded and have not ended.
    std::size_t failing_ = 0;
};

} // namespace clsched::plan
