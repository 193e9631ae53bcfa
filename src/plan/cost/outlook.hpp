#pragma once

// Predictions: when devices will be free, and when a lane's work could be finished.

#include "plan/state.hpp"

namespace clsched::plan {

struct Load {
    /// Until the device has finished what it holds.
    Seconds backlog = 0;
    /// Above 1 while its oldest batch is overdue: how much slower than measured it seems.
    double slowdown = 1;
    /// Until the oldest batch becomes overdue; negative once it is.
    Seconds overdue_in = never;
};

/// Counts the device's batches up to and including `last`, or all of them.
Load load_of(const Device& device, Seconds now, const Batch* last = nullptr);

/// From now until a device with this load would deliver `items` more.
Seconds finish_time(const Speed& speed, const Load& load, double items);

struct Outlook {
    struct Contender {
        const Speed* speed = nullptr;
        Load load;
    };

    /// From now until all waiting work is done, if it could be divided perfectly.
    Seconds horizon = 0;
    /// Of the devices whose speed is trusted, the one that would deliver a unit first. Its speed is
    /// null if there is none.
    Contender first;
    /// Devices on the host's cores would cost the others more than they add.
    bool spare_the_host = false;
    /// Some device has succeeded on this work, or is about to show whether it can.
    bool has_witness = false;
};

/// `reserved` is the time that each busy device owes to lanes that come before this one.
Outlook outlook_of(const Lane& lane, const Devices& devices, const PerDevice<Seconds>& reserved,
                   Seconds now);

/// A further device must first be sent all of the shared arrays of the lane's first job, so it
/// keeps out until those that have them are known to need far longer than that. While their speed
/// is unknown, it waits only that long: by then waiting has cost as much as joining in vain would.
bool is_worth_joining(const Lane& lane, DeviceId id, const Devices& devices, Seconds now);

/// Only such a device may be counted on. Work that was left to any other would wait for ever.
inline bool would_run(const Lane& lane, DeviceId id, const Devices& devices, Seconds now) {
    return can_run(lane, id, devices) && is_worth_joining(lane, id, devices, now);
}

} // namespace clsched::plan
