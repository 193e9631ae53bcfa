#pragma once

#include "plan/ids.hpp"
#include "support/tuning.hpp"

#include <algorithm>

namespace clsched::device {

struct Waiting {
    /// Since any of the device's commands last ended.
    plan::Seconds elapsed = 0;
    /// What the oldest batch should take; zero if unknown.
    plan::Seconds expected = 0;
    /// Batches queued behind it, which keep the device busy if its end is noticed late.
    std::size_t behind = 0;
    bool callbacks = false;
    /// It found the device idle, so somebody may be waiting for just this.
    bool alone = false;
};

/// How long to sleep before asking the events again: to near the predicted end, then for longer
/// and longer. Waking late costs time and waking often costs a core, each in proportion.
inline plan::Seconds poll_delay(const Waiting& waiting) {
    if (!waiting.callbacks && waiting.alone && waiting.expected > 0 &&
        waiting.expected < tuning::batch_worth_spinning &&
        waiting.elapsed < tuning::longest_polling_spin) {
        return 0;
    }
    const plan::Seconds least =
        waiting.callbacks ? tuning::least_poll_delay_with_callbacks : tuning::least_poll_delay;
    const plan::Seconds left = waiting.expected - waiting.elapsed;
    if (waiting.alone && waiting.behind == 0) {
        // Its caller loses all the time by which its end is noticed late.
        const plan::Seconds fine = std::max(least, waiting.expected / 256);
        if (left > 0) {
            return std::max(fine,
                            std::min(left / 3, std::max(waiting.expected / 16,
                                                        std::min(waiting.elapsed, left / 4))));
        }
        return std::max(fine, std::min(-left / (waiting.expected > 0 ? 8 : 32),
                                       std::max(2e-3, waiting.elapsed / 200)));
    }
    // The prediction may come from costlier arguments, so it is not slept on all at once.
    const plan::Seconds delay =
        left > 0 ? std::min(0.75 * left, std::max(waiting.elapsed, waiting.expected / 16))
                 : std::min(-left / 8, std::max(2e-3, waiting.elapsed / 200));
    return std::max({delay, least, waiting.expected * static_cast<double>(waiting.behind) * 0.15});
}

} // namespace clsched::device
