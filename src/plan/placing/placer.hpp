#pragma once

#include "plan/batch_tracker.hpp"
#include "plan/placing/affinity.hpp"
#include "plan/placing/placement.hpp"

namespace clsched::plan {

/// The policy of placement ahead: a job over Buffers is cut into batches for chosen devices long
/// before it can run, so that it meets its data where that lies.
class Placer {
public:
    Placer(DevicePool& devices, CostModel& costs, DataPlanner& data, JobTracker& jobs,
           BatchTracker& batches)
        : devices_(devices), costs_(costs), data_(data), jobs_(jobs), batches_(batches) {}

    /// Whether the job would be placed. It may then be added as soon as the jobs that it follows
    /// through Buffers have been issued.
    [[nodiscard]] bool would_place(const JobSpec& spec);
    /// A job over Buffers that is not placed is a trial run, which measures the devices.
    Job::Route choose_route(JobSpec& spec);
    /// Places waiting jobs. False if it broke off, because one has failed.
    bool place_jobs(Seconds now);
    /// Starts the admitted batches whose data is there. Unless `all`, a placed one gives way to a
    /// job in the work queue whose turn it is.
    void start_ready(bool all, Seconds now);
    void forget(DataId buffer) { affinities_.erase(buffer); }

private:
    bool place_whole(const std::shared_ptr<Job>& job, Seconds now);
    void place_in_one_piece(const std::shared_ptr<Job>& job, const Placement& placement,
                            Seconds now);
    [[nodiscard]] bool is_mergeable(const Job& job, DeviceId device) const;
    bool merge(const std::shared_ptr<Job>& job, const Placement& placement);
    bool place_split(const std::shared_ptr<Job>& job, Seconds now);
    void place_shares(const std::shared_ptr<Job>& job, const std::shared_ptr<Partition>& partition,
                      Seconds now);
    void place_share(const std::shared_ptr<Job>& job, const std::shared_ptr<Partition>& partition,
                     const Partition::Share& share, std::uint64_t edge, Seconds now);

    DevicePool& devices_;
    CostModel& costs_;
    DataPlanner& data_;
    JobTracker& jobs_;
    BatchTracker& batches_;
    Affinities affinities_;
};

} // namespace clsched::plan
