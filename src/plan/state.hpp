#pragma once

// The planner's records. A job has chunks, a chunk has attempts, and attempts travel in batches.

#include "plan/cost/speed.hpp"
#include "plan/specs.hpp"
#include "support/nofail.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

namespace clsched::plan {

struct Job;
struct KernelSequence;
class Partition;

/// Units [begin, end) of a job, with what has gone wrong on them.
struct Span {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    unsigned failures = 0;
    /// Those of the failures that struck while its kernel was running.
    unsigned faults = 0;
    /// It runs in a batch of its own, so that the next trouble can be pinned on it.
    bool alone = false;

    [[nodiscard]] std::uint64_t units() const { return end - begin; }
};

/// Every device's speed on jobs of one kind and of roughly one size. Size matters because latency
/// decides who is fastest on small jobs, and throughput on large ones.
struct Profile {
    struct Entry {
        Speed speed;
        /// `busy` when it was last measured.
        Seconds measured_at = 0;
        std::uint64_t measurements = 0;
        std::uint64_t fingerprint = 0;
        std::size_t largest_batch = 1;
    };

    PerDevice<Entry> devices;
    double total_rate = 0;
    /// The longest that any device has worked on this profile: a clock that stops between jobs.
    Seconds busy = 0;
    Seconds last_end = 0;
    /// Jobs that would have been placed if the speeds had been known.
    unsigned trial_runs = 0;
};

/// Waiting jobs that the same devices can run at the same speeds.
struct Lane {
    /// By their turns.
    using Jobs = nofail::multimap<Seconds, std::shared_ptr<Job>>;

    struct Level {
        Jobs jobs;
        double items = 0;
    };

    KernelSequence* sequence = nullptr;
    std::shared_ptr<Profile> profile;
    const DeviceSet* devices = nullptr;
    nofail::map<int, Level, std::greater<>> levels;

    [[nodiscard]] const Level& top() const { return levels.begin()->second; }
    [[nodiscard]] const std::shared_ptr<Job>& head() const { return top().jobs.begin()->second; }
};

enum class Build : std::uint8_t { pending, ready, failed };

struct KernelSequence {
    PerDevice<Build> builds;
    nofail::map<int, std::shared_ptr<Profile>> profiles;
    nofail::map<std::pair<int, const DeviceSet*>, Lane> lanes;
};

/// How one job's chunks have gone on one device.
struct Pace {
    double largest = 0;
    Sample last;
    /// A time that smaller chunks of this job have failed to get under.
    Seconds latency = 0;
};

struct Job {
    JobId id{};
    JobSpec spec;
    Lane* lane = nullptr;
    /// Units that no attempt holds. The last span goes next.
    nofail::small_vector<Span, 1> waiting;
    std::uint64_t done = 0;
    /// Chunks that are claimed and not yet committed. The job cannot end while there are any.
    std::size_t held = 0;
    std::size_t chunks_out = 0;
    /// Kernel faults on any of its chunks.
    unsigned faults = 0;
    /// Set once it takes no more devices.
    std::optional<Outcome> outcome;
    bool ended = false;
    /// Empty for a job of one unit.
    PerDevice<Pace> paces;

    std::uint64_t ticket = 0;
    /// On the queue's clock. Among equal priorities, the lowest goes next.
    Seconds turn = 0;
    std::optional<Lane::Jobs::iterator> place;
    double queued_items = 0;

    /// Jobs that have been issued before come first, in their old order. Then by priority and age.
    using PlacingKey = std::tuple<bool, std::int64_t, std::uint64_t>;

    bool placed = false;
    bool issued = false;
    bool failing = false;
    std::optional<PlacingKey> placing_key;
    /// Its attempts that have been admitted and have not started.
    std::size_t unstarted = 0;
    unsigned shortages = 0;
    Cause cause;

    [[nodiscard]] double items(std::uint64_t units) const {
        return static_cast<double>(units) * spec.shape.items_per_unit;
    }
};

struct Chunk {
    std::shared_ptr<Job> job;
    Span span;
    /// Its attempts that are still on a device: the first, and at most one duplicate.
    nofail::small_vector<AttemptId, 2> attempts;
    bool duplicated = false;
    /// The token that lets exactly one attempt write the results.
    bool claimed = false;

    [[nodiscard]] bool open() const { return !claimed && !job->outcome; }
};

struct Batch {
    struct Attempt {
        /// Null once it has been given back.
        std::shared_ptr<Chunk> chunk;
        bool winner = false;
    };

    BatchId id{};
    DeviceId device{};
    std::shared_ptr<Profile> profile;
    nofail::vector<Attempt> attempts;
    double items = 0;
    Seconds expected = 0;
    Seconds assigned_at = 0;
    /// Only to be compared, since it may have gone.
    const Lane* lane = nullptr;
    /// What other lanes had queued before it, which says nothing about its own latency.
    Seconds behind_others = 0;
    std::optional<Hold> hold;
    /// Other devices could run some of it.
    bool has_rivals = false;
    bool small = false;
    /// Its device was lost after its results were secured.
    bool orphan = false;
    /// It has gone to its device.
    bool started = false;
    /// Its time says how fast its profile's work goes.
    bool uniform = true;

    // For one that is admitted to the residency.
    std::uint64_t epoch = 0;
    nofail::vector<Allocation> windows;
    nofail::vector<Traffic> traffic;
    int priority = 0;
    /// More small tasks may join it.
    bool open = false;
    std::shared_ptr<Partition> partition;
};

enum class Health : std::uint8_t {
    up,
    /// Takes no work now, but a verdict is near, so jobs wait for it.
    recovering,
    down,
};

struct Device {
    DeviceSpec spec;
    Health health = Health::up;
    /// Oldest first.
    nofail::vector<Batch*> batches;
    /// When the oldest batch became the oldest.
    Seconds since = 0;
    /// The memory to size chunks for: less than the spec's after the device has run out.
    std::uint64_t budget = 0;
    /// Memory that ran out may have been another process's, so the budget doubles again after a
    /// pause, which grows each time that proves wrong.
    Seconds budget_changed_at = 0;
    Seconds budget_pause = 0.25;
    bool budget_raised = false;

    /// Placed batches that have not started, and so are not among `batches`.
    nofail::map<BatchId, Batch*> placed;
    Seconds placed_time = 0;
    /// Those of them that could, by negated priority.
    nofail::set<std::pair<std::int64_t, BatchId>> ready;
    /// Decayed sums over its commands, which start from a guess of 5 GB/s.
    double link_bytes = 1e6;
    Seconds link_time = 0.2e-3;
    Seconds link_since = 0;

    [[nodiscard]] bool idle() const { return batches.empty(); }
};

using Devices = PerDevice<Device>;

inline DeviceId location_of(DeviceId id, const Device& device) {
    return device.spec.is_host ? host_memory : id;
}

/// Whether it is a device, not a host thread, that runs the lane's jobs or soon will.
inline bool is_device_for(const Lane& lane, DeviceId id, const Devices& devices) {
    return !devices[id].spec.is_host && devices[id].health != Health::down &&
           lane.sequence->builds[id] != Build::failed;
}

inline bool can_run(const Lane& lane, DeviceId id, const Devices& devices) {
    return devices[id].health == Health::up && lane.sequence->builds[id] == Build::ready;
}

} // namespace clsched::plan
