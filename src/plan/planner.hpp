#pragma once

#include "plan/balancing/balancer.hpp"
#include "plan/placing/placer.hpp"
#include "plan/recovery.hpp"

#include <span>

namespace clsched::plan {

/// What there is for one device besides the batches that it has been sent.
struct Prospects {
    bool waiting_for_data = false;
    bool could_take = false;
    bool waiting_for_build = false;
    /// A job that it may run is under way, there or elsewhere.
    bool job_running = false;
};

/// Wires the planning classes together, and gives each its turn. They form a state machine with no
/// threads, clock or OpenCL in it: tell them what has happened, then call `dispatch`. Not
/// thread-safe.
class Planner {
public:
    explicit Planner(std::span<const DeviceSpec> specs)
        : devices_(specs, changes_), data_(specs.size()) {}

    DevicePool& devices() { return devices_; }
    CostModel& costs() { return costs_; }
    DataPlanner& data() { return data_; }
    JobTracker& jobs() { return jobs_; }
    BatchTracker& batches() { return batches_; }
    Placer& placer() { return placer_; }
    Recovery& recovery() { return recovery_; }

    /// The job's inputs are ready, or it would be placed behind the jobs that make them.
    void enqueue(JobId job, JobSpec spec) {
        const Job::Route route = placer_.choose_route(spec);
        jobs_.add(job, spec, route);
    }
    void finish(const Command& command, Seconds started, Seconds now);
    /// No job uses the Buffer any more.
    void drop_buffer(DataId buffer);

    /// Call it again once its endings and issued jobs have been acted on.
    Decisions dispatch(Seconds now);

    /// For traces.
    [[nodiscard]] Prospects prospects_of(DeviceId device) const;
    /// They hold after every `dispatch`.
    void check_invariants() const;

private:
    Changes changes_;
    Decisions decisions_;
    Seconds review_at_ = never;

    DevicePool devices_;
    DataPlanner data_;
    CostModel costs_{devices_.all(), changes_};
    JobTracker jobs_{devices_.all(), costs_, data_, changes_, decisions_};
    BatchTracker batches_{devices_, costs_, data_, jobs_, changes_, decisions_};
    Balancer balancer_{devices_, data_, jobs_.work_queue(), batches_};
    Placer placer_{devices_, costs_, data_, jobs_, batches_};
    Recovery recovery_{devices_, costs_, data_, jobs_, batches_, changes_, decisions_};
};

} // namespace clsched::plan
