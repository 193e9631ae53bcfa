#pragma once

#include "support/mutex.hpp"
#include "support/tuning.hpp"
#include "work/binding.hpp"
#include "work/call_shape.hpp"

#include <array>
#include <memory>

namespace clsched::runtime {

/// What each step of a sequence runs. A sequence has one such object, which is thus its identity.
using Kernels = nofail::vector<work::Target>;

/// One phase of a job, as the application made it.
struct Call {
    Range range;
    work::Steps steps;
    bool split = false;
};

/// A call that was bound to the kernels that it probably runs.
struct BoundCall {
    std::shared_ptr<const Kernels> kernels;
    std::shared_ptr<work::ActiveTask> active;
};

/// Binds calls to their kernels, with no lock held meanwhile, and remembers the results: a call
/// that differs from an earlier one only in its scalars and addresses is not checked again.
/// Thread-safe.
class PlanCache {
public:
    explicit PlanCache(const work::CommonLimits& limits) : limits_(limits) {}

    /// Throws as `work::bind` does.
    std::shared_ptr<work::ActiveTask> bind(const Call& call,
                                           const std::shared_ptr<const Kernels>& kernels);
    /// Binds to the kernels that calls like this one ran before. The job table confirms that guess.
    /// The result is empty if there are none, or the call does not fit them.
    BoundCall try_bind(const Call& call);

private:
    struct Plan {
        work::CallShape shape;
        work::BoundTask task;
    };

    struct Slot {
        std::size_t hash = 0;
        std::shared_ptr<const Kernels> kernels;
        /// The newest first.
        nofail::vector<std::shared_ptr<const Plan>> plans;
    };

    [[nodiscard]] std::shared_ptr<const Slot> find(std::size_t hash);
    std::shared_ptr<work::ActiveTask> bind(const Call& call, const Slot& slot);

    const work::CommonLimits limits_;
    support::BusyMutex mutex_;
    /// A slot is replaced and never changed, so it is read without the mutex.
    std::array<std::shared_ptr<const Slot>, tuning::plan_cache_slots> slots_;
};

} // namespace clsched::runtime
