#pragma once

#include "plan/order/task_graph.hpp"
#include "plan/planner.hpp"
#include "runtime/tables/buffer_table.hpp"
#include "runtime/tables/build_cache.hpp"
#include "runtime/tables/effects.hpp"
#include "runtime/tables/program_variables.hpp"
#include "support/prefetch.hpp"

namespace clsched::runtime {

/// What a submitting thread prepares before it takes the lock.
struct Submission {
    std::shared_ptr<JobRecord> job;
    work::Phases phases;
    region::Footprints footprints;
    /// The first phase, if the plan cache knew its kernels.
    BoundCall bound;
    /// `Host::begin` has been called for it.
    bool is_counted = false;

    void prefetch() const {
        support::prefetch(*job);
        if (bound.active) {
            support::prefetch(*bound.active);
        }
    }
};

/// Takes each job through the stages of its record, from its submission to its end. Calls by id
/// ignore a job that has ended.
class JobTable {
public:
    JobTable(const Configuration& configuration, const SchedulerState& scheduler,
             plan::Planner& planner, plan::TaskGraph& graph, DeviceTable& devices,
             BuildCache& builds, BufferTable& buffers, Effects& effects)
        : configuration_(configuration), scheduler_(scheduler), planner_(planner), graph_(graph),
          devices_(devices), builds_(builds), buffers_(buffers), effects_(effects),
          choices_(configuration, planner.costs()) {}

    /// Throws `Error`, with nothing changed, if the filter leaves the job nowhere to run.
    void add(Submission& submission, const Filter& filter);
    /// Asks for the builds that these steps would need. The caller must leave the sequence. Throws
    /// as `add` does.
    SequenceRecord& build_ahead(work::Steps steps, const Range& range, const Filter& filter);
    /// Adds a launch for `Options::check`, which is bound already and waits for no other job.
    void add_check(const std::shared_ptr<JobRecord>& job, SequenceRecord& sequence,
                   const plan::DeviceSet& devices);

    void on_build_news(plan::JobId id);
    void on_bound(PendingBinding& binding);
    void on_checked(plan::JobId id, const std::exception_ptr& error);
    void on_notice(const plan::Notice& notice);
    void on_issued(plan::JobId id);
    /// `failure` is the status of an event that has failed, or zero if all have completed.
    void on_events(plan::JobId id, int failure);
    /// True if the planner has been told something new in return.
    bool on_ending(const plan::Ending& ending);

    void cancel(plan::JobId id);
    void cancel_all();
    /// The first such error stands.
    void fail(JobRecord& job, const std::exception_ptr& error);
    /// The device has been retired. If it came back, it would run these jobs with their programs'
    /// variables as they were at first, or on other memory than the application's.
    void fail_jobs_tied_to(plan::DeviceId device);

    /// Null if the job has ended.
    [[nodiscard]] JobRecord* find(plan::JobId id) const;
    [[nodiscard]] const std::shared_ptr<JobRecord>& at(plan::JobId id) const;
    /// Null unless the job's chain is in this context, and has its end or is worth waiting for.
    std::shared_ptr<device::Chain> chain_of(plan::JobId id, cl_context context);
    [[nodiscard]] std::size_t size() const { return jobs_.size(); }
    [[nodiscard]] bool any_building() const { return building_ > 0; }

private:
    [[nodiscard]] JobPhase enter(const work::Phase& phase, const Range& range,
                                 const DeviceChoice& choice);
    void bind_when_built(JobRecord& job, BoundCall guess = {});
    void take_bound(JobRecord& job, std::shared_ptr<work::ActiveTask> active);
    void claim_variables(JobRecord& job);
    [[nodiscard]] plan::JobSpec spec_of(const JobRecord& job) const;
    void record_merging(const JobRecord& job);
    void advance(JobRecord& job);
    plan::Seconds time_at_home(const JobRecord& job);
    bool pass_events_on(JobRecord& job);
    [[nodiscard]] std::exception_ptr homeless_error(const JobRecord& job) const;
    bool reclaim_adopted(JobRecord& job);
    void start_check(JobRecord& job);
    void stop(JobRecord& job, JobRecord::Stop kind, const std::exception_ptr& reason);
    void finish_phase(JobRecord& job);
    void end(JobRecord& job, const std::exception_ptr& error);
    void hand_back(std::shared_ptr<JobRecord> job, std::shared_ptr<Failure> failure);
    void announce(std::shared_ptr<JobRecord> job, std::shared_ptr<Failure> failure);

    const Configuration& configuration_;
    const SchedulerState& scheduler_;
    plan::Planner& planner_;
    plan::TaskGraph& graph_;
    DeviceTable& devices_;
    BuildCache& builds_;
    BufferTable& buffers_;
    Effects& effects_;

    DeviceChoices choices_;
    ProgramVariables variables_;
    nofail::unordered_map<plan::JobId, std::shared_ptr<JobRecord>> jobs_;
    std::size_t building_ = 0;
    std::uint64_t task_count_ = 0;
};

} // namespace clsched::runtime
