#pragma once

#include "plan/device_pool.hpp"
#include "plan/job_tracker.hpp"

namespace clsched::plan {

/// Follows each batch from its first attempt to its end, for both policies, and lets exactly one
/// attempt win each chunk. Calls about a batch that has ended are ignored, since they can always be
/// overtaken by a lost device or a cancel.
class BatchTracker {
public:
    BatchTracker(DevicePool& devices, CostModel& costs, DataPlanner& data, JobTracker& jobs,
                 Changes& changes, Decisions& decisions)
        : devices_(devices), costs_(costs), data_(data), jobs_(jobs), changes_(changes),
          decisions_(decisions) {}

    // Making a batch.

    Batch& open(DeviceId device, const std::shared_ptr<Profile>& profile, Seconds now);
    /// Makes the span a chunk, with its first attempt. The caller takes it out of `Job::waiting`.
    static void add_chunk(Batch& batch, const std::shared_ptr<Job>& job, const Span& span);
    static void add_attempt(Batch& batch, const std::shared_ptr<Chunk>& chunk);
    /// The batch is for now: it starts at once, or if it `may_wait`, when its data is there.
    void send(Batch& batch, bool may_wait);
    /// The batch is for later: it waits for its data, and then for its device.
    void place(Batch& batch, const Regions& hints, Seconds due);
    /// Adds the job's waiting span to a growing batch, unless that would delay the batch.
    bool extend(Batch& batch, const std::shared_ptr<Job>& job, Seconds due);
    /// Starts an admitted batch whose data is there.
    void start(Batch& batch, Seconds now);

    // Its end.

    /// Asks to write a batch's results. Asking again only changes the hold.
    Claim claim(BatchId id, Hold hold);
    /// The device is done with the batch. Each chunk that it won still needs its commit.
    /// `representative` is false if part of it was skipped, so that its time says nothing.
    void finish(BatchId id, bool representative, Seconds now);
    /// Takes an attempt off its device. Its chunk waits again unless another attempt covers it.
    void withdraw(Batch& batch, std::size_t position);
    /// Withdraws the attempts that are left, and forgets the batch.
    void close(Batch& batch, Seconds now);

    /// Null if it has ended.
    [[nodiscard]] Batch* find(BatchId id);
    [[nodiscard]] bool empty() const { return batches_.empty(); }
    void check_invariants() const;

private:
    [[nodiscard]] Demand demand_for(const Batch& batch, Seconds due) const;
    [[nodiscard]] Demand demand_of_attempts(const Batch& batch, Seconds due) const;
    [[nodiscard]] bool needs_admission(const Batch& batch) const;
    void admit(Batch& batch, const Regions& hints, Seconds due);
    void announce(Batch& batch);

    DevicePool& devices_;
    CostModel& costs_;
    DataPlanner& data_;
    JobTracker& jobs_;
    Changes& changes_;
    Decisions& decisions_;
    nofail::unordered_map<BatchId, Batch> batches_;
};

/// Whether the job's next span is a whole small job that may share a batch with others.
bool may_share_a_batch(const Job& job, const Device& device);

} // namespace clsched::plan
