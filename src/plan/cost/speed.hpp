#pragma once

#include "plan/ids.hpp"

#include <algorithm>
#include <optional>

namespace clsched::plan {

/// How long one batch took, on the host's clock and with its transfers.
struct Sample {
    double items = 0;
    /// The time it added to the device's work: since the batch before it ended, if that was later
    /// than its own start. In a full pipeline this is the time of the slowest stage.
    Seconds service = 0;
    /// From its assignment to its end.
    Seconds turnaround = 0;
};

/// One device's speed on one kind of work.
class Speed {
public:
    void record(const Sample& sample);
    /// The next sample replaces the estimate. If `cold`, it only stands in, like a first one.
    void forget_history(bool cold) { samples_ = std::min(samples_, cold ? 0U : 1U); }

    [[nodiscard]] bool measured() const { return samples_ > 0; }
    /// The first sample may include a driver's compilation and the pools' allocations, so it only
    /// stands in until the second arrives.
    [[nodiscard]] bool trusted() const { return samples_ > 1; }
    /// Items a second; zero until measured.
    [[nodiscard]] double rate() const { return measured() ? items_ / time_ : 0; }
    /// What `items` add to a busy device; zero until measured.
    [[nodiscard]] Seconds time_for(double items) const { return measured() ? items / rate() : 0; }
    /// The same, or by the latest sample if that was quicker. A poll that aims too late makes the
    /// next estimate late too, and an average would take long to recover.
    [[nodiscard]] Seconds least_time_for(double items) const {
        return std::min(time_for(items), items * latest_per_item_);
    }
    /// No batch has come back sooner than this.
    [[nodiscard]] Seconds latency() const { return measured() ? shortest_ : 0; }

private:
    void blend(const Sample& sample);
    void restart(const Sample& sample);

    double items_ = 0;
    Seconds time_ = 0;
    Seconds shortest_ = never;
    Seconds latest_per_item_ = 0;
    unsigned samples_ = 0;
    /// A very slow sample, kept aside until the next one shows whether it was a spike.
    std::optional<Sample> suspect_;
};

} // namespace clsched::plan
