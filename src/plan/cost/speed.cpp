#include "plan/cost/speed.hpp"

#include "support/tuning.hpp"

#include <algorithm>
#include <utility>

namespace clsched::plan {
namespace {

/// It keeps a rate finite.
constexpr Seconds least_time = 1e-7;

} // namespace

void Speed::record(const Sample& sample) {
    shortest_ = std::min(shortest_, sample.turnaround);
    latest_per_item_ = sample.turnaround / std::max(sample.items, 1.0);
    const Seconds predicted = time_for(sample.items);
    const std::optional<Sample> suspect = std::exchange(suspect_, std::nullopt);
    const bool slow = sample.service > tuning::surprise * std::max(predicted, shortest_ / 2);

    if (!trusted()) {
        restart(sample);
        ++samples_;
    } else if (sample.turnaround * tuning::surprise < predicted) {
        // A short service may only mean that two ends were noticed together. A short turnaround
        // is proof that the device, or the work, has become faster.
        restart({sample.items, sample.turnaround, sample.turnaround});
    } else if (slow && suspect) {
        restart(*suspect);
        blend(sample);
    } else if (slow) {
        suspect_ = sample;
    } else {
        // If this one seems to have taken no time, the suspect's end was noticed late and the two
        // only make sense together.
        if (suspect && sample.service * 2 < predicted) {
            blend(*suspect);
        }
        blend(sample);
    }
}

void Speed::blend(const Sample& sample) {
    items_ = (items_ * tuning::speed_decay) + sample.items;
    time_ = std::max((time_ * tuning::speed_decay) + sample.service, least_time);
}

void Speed::restart(const Sample& sample) {
    items_ = sample.items;
    // Alone, a service time near zero would make the device look infinitely fast.
    time_ = std::max({sample.service, sample.turnaround / 8, least_time});
}

} // namespace clsched::plan
