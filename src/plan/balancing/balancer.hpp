#pragma once

#include "plan/balancing/auction.hpp"
#include "plan/batch_tracker.hpp"

namespace clsched::plan {

/// The policy of chunks on demand: a device with capacity takes the next piece of a waiting job,
/// and an idle one may copy a laggard's.
class Balancer {
public:
    Balancer(const DevicePool& devices, const DataPlanner& data, WorkQueue& queue,
             BatchTracker& batches)
        : devices_(devices), data_(data), queue_(queue), batches_(batches) {}

    /// Hands out chunks until no device takes another.
    void serve(Seconds now);
    /// Starts the speculative copies that are worthwhile, and says when to look again.
    Seconds speculate(Seconds now);

private:
    using Lanes = nofail::small_vector<const Lane*, 8>;

    [[nodiscard]] bool is_paused(const Lane& lane) const;
    /// Returns whether any were left out.
    bool collect(Lanes& lanes) const;
    /// Returns whether any chunk was taken.
    bool serve(Lanes& lanes, Seconds now);
    [[nodiscard]] bool must_wait_for_room(const JobSpec& job, const Offer& offer) const;
    void assign(const Lane& lane, const Offer& offer, Seconds now);

    const DevicePool& devices_;
    const DataPlanner& data_;
    WorkQueue& queue_;
    BatchTracker& batches_;
};

} // namespace clsched::plan
