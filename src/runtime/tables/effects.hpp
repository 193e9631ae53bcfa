#pragma once

#include "device/worker.hpp"
#include "runtime/tables/job_record.hpp"

namespace clsched::runtime {

/// A job's phase whose kernels are known, and whose call is yet to be checked against them.
struct PendingBinding {
    /// The job cannot end meanwhile.
    JobRecord* job = nullptr;
    std::shared_ptr<const Kernels> kernels;
    /// One of these two is the result.
    std::shared_ptr<work::ActiveTask> bound = nullptr;
    std::exception_ptr error = nullptr;
};

/// A chunk whose partial results are yet to be combined.
struct PendingReduction {
    std::shared_ptr<JobRecord> job;
    plan::DeviceId device{};
    std::shared_ptr<device::Attempt> attempt;
};

/// What `Options::check` needs of a job, which may be cancelled meanwhile.
struct PendingCheck {
    plan::JobId job{};
    std::shared_ptr<work::ActiveTask> active;
    nofail::vector<std::shared_ptr<detail::Reducer>> reducers;
    /// The check has entered it, and must leave it.
    SequenceRecord* sequence = nullptr;
    plan::DeviceSet devices;
};

/// What a transaction does, or destroys, once the lock is released.
struct Effects {
    /// The worker has been given work, and must be told.
    void wake(const std::shared_ptr<device::Worker>& worker) {
        if (std::ranges::find(workers, worker) == workers.end()) {
            workers.push_back(worker);
        }
    }

    nofail::small_vector<std::shared_ptr<device::Worker>, 2> workers;
    nofail::vector<std::shared_ptr<device::Batch>> host_batches;
    nofail::vector<PendingReduction> reductions;
    nofail::vector<PendingCheck> checks;
    nofail::vector<PendingEvents> events;
    nofail::vector<PendingBinding> bindings;
    nofail::vector<std::shared_ptr<detail::JobState>> ended;
    /// Destroying these may call a driver.
    nofail::vector<std::shared_ptr<void>> garbage;
    bool moves_alarm = false;
};

} // namespace clsched::runtime
