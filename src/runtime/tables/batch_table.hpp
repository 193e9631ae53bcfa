#pragma once

#include "runtime/tables/job_table.hpp"

namespace clsched::runtime {

/// The news that a batch's results are in place, or in its attempts' `partials`.
struct Delivery {
    plan::BatchId batch{};
    /// False if part of the batch was skipped, so that its time says nothing.
    bool representative = false;
};

/// The batches that devices and host threads have been sent. It passes on to the planner and the
/// jobs what becomes of each. News of a batch that has been taken back is ignored.
class BatchTable {
public:
    BatchTable(const Configuration& configuration, const SchedulerState& scheduler,
               plan::Planner& planner, DeviceTable& devices, JobTable& jobs, Effects& effects)
        : configuration_(configuration), scheduler_(scheduler), planner_(planner),
          devices_(devices), jobs_(jobs), effects_(effects) {}

    void send(plan::Assignment& assignment, plan::Seconds now);
    /// Sets each attempt's `won`, and shuts the losers out of their jobs' memory.
    void claim(device::Batch& batch, plan::Hold hold);
    void accept(const Delivery& delivery);
    /// The attempt has won, and its results are in the job's memory.
    void commit(plan::DeviceId device, const device::Attempt& attempt);

    /// As in `device::Listener`.
    void give_back(const device::Batch& batch, std::size_t position,
                   const device::Refusal* refusal);
    void cut_short(const device::Batch& batch, std::size_t position,
                   const device::Refusal* refusal);
    void refuse(plan::AttemptId attempt, const device::Refusal& refusal);
    /// Shuts a lost device's attempts out of their jobs' memory, and tells those jobs why.
    void take_back(plan::DeviceId device, bool blameless);
    void clear();

    /// The batch that the device's others are waiting behind.
    [[nodiscard]] std::optional<plan::BatchId> oldest_on(plan::DeviceId device) const;

private:
    struct Sent {
        plan::DeviceId device{};
        std::shared_ptr<device::Batch> batch;
        /// Batches are sent in this order, which is not that of their ids.
        std::uint64_t number = 0;
        /// Its results are on the host, so it outlasts its device's generation.
        bool secured = false;
        std::uint64_t generation = 0;
    };

    void tally(JobRecord& job, plan::DeviceId device, const DeviceReport& part, double progress);
    void poison_touched(const device::Batch& batch, std::size_t first,
                        const device::Refusal* refusal);
    void mark_retry(plan::DeviceId device, const device::Attempt& attempt) const;
    void drop(plan::BatchId id);

    const Configuration& configuration_;
    const SchedulerState& scheduler_;
    plan::Planner& planner_;
    DeviceTable& devices_;
    JobTable& jobs_;
    Effects& effects_;
    nofail::unordered_map<plan::BatchId, Sent> sent_;
    std::uint64_t count_ = 0;
};

} // namespace clsched::runtime
