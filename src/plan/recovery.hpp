#pragma once

#include "plan/batch_tracker.hpp"

namespace clsched::plan {

/// Why a device was lost, as far as it concerns the work that it held.
struct Blame {
    /// The attempt it failed on. Its other attempts run again at no cost to their retries.
    std::optional<AttemptId> attempt;
    bool in_kernel = false;
    /// The driver cannot tell that attempt from the earlier ones of its batch.
    bool or_earlier = false;
};

/// Decides what becomes of work that a device does not finish: it runs again, or its job fails.
/// Calls about a batch that has ended are ignored.
class Recovery {
public:
    Recovery(DevicePool& devices, CostModel& costs, DataPlanner& data, JobTracker& jobs,
             BatchTracker& batches, Changes& changes, Decisions& decisions)
        : devices_(devices), costs_(costs), data_(data), jobs_(jobs), batches_(batches),
          changes_(changes), decisions_(decisions) {}

    /// The device cannot run this attempt's job, through no fault of its own, and gets no more of
    /// it.
    void reject(AttemptId attempt);
    /// The attempt may have written part of its Buffers. It comes before either of the next two.
    void poison(AttemptId attempt, const LossPtr& loss);
    /// The batch did not run, and its chunks wait again.
    void give_back(BatchId id, Seconds now);
    /// Only the attempts before this one go on. The chunks of the rest wait again.
    void cut_short(AttemptId first_dropped);
    /// The driver had no memory for an allocation, or a download's writer did not finish.
    void refuse(const Command& command, Seconds now);
    /// Takes back all that the device held. Its builds and speeds are forgotten.
    void lose(DeviceId device, Health health, const Blame& blame, const LossPtr& loss);

    /// Drops a data plan that no longer holds, and starts the next once it can. Then ends the jobs
    /// that have no device left.
    void replan(Seconds now);

private:
    [[nodiscard]] std::shared_ptr<Chunk> chunk_of(AttemptId attempt);
    void note_shortage(const Command& command, Seconds now);
    void assess(const Batch& batch, const Blame& blame);
    void charge(Chunk& chunk, bool in_kernel);
    void renew_plan(Seconds now);

    DevicePool& devices_;
    CostModel& costs_;
    DataPlanner& data_;
    JobTracker& jobs_;
    BatchTracker& batches_;
    Changes& changes_;
    Decisions& decisions_;
};

} // namespace clsched::plan
