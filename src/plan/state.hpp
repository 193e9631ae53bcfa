#pragma once

// The planner's records. A job has chunks, a chunk has attempts, and attempts travel in batches.

#include "plan/cost/speed.hpp"
#include "plan/specs.hpp"
#include "support/nofail.hpp"
#include "support/tuning.hpp"

#include <boost/intrusive/set_hook.hpp>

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
    /// The span runs in a batch of its own, so that the next failure can be pinned on it.
    bool alone = false;

    [[nodiscard]] std::uint64_t units() const { return end - begin; }
};

/// Every device's speed on jobs of one kernel sequence and of roughly one size. Size matters
/// because latency decides who is fastest on small jobs, and throughput on large ones.
struct Profile {
    struct Entry {
        Speed speed;
        /// `busy` when it was last measured.
        Seconds measured_at = 0;
        std::uint64_t measurements = 0;
        std::uint64_t fingerprint = 0;
        /// Jobs in a row whose new scalars have not changed what an item costs.
        unsigned steady_changes = 0;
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
struct Lane
    : boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
    /// A negated priority, a turn and a ticket. The lowest goes first.
    using Rank = std::tuple<std::int64_t, Seconds, std::uint64_t>;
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
    /// That of its head, while it is in the work queue.
    std::optional<Rank> rank;
    /// Its jobs that are waiting to be placed.
    std::size_t unplaced = 0;
    /// How many of its devices do not compute on the host's cores.
    std::size_t linked_devices = 0;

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
    /// Of its first chunk, which brought what the later ones share.
    Seconds first_service = 0;
};

struct Job {
    enum class Stage : std::uint8_t {
        open,
        /// The job takes no more devices, and ends when its claimed chunks are committed.
        concluded,
        ended,
    };

    enum class Route : std::uint8_t {
        /// The job waits in its lane until a device comes for a chunk.
        on_demand,
        /// The job is to be cut into batches for chosen devices, ahead of their time.
        to_place,
        /// The job has been placed, and later jobs may count on that.
        issued,
    };

    /// Jobs that have been issued before come first, in their old order. Then by priority and age.
    using PlacingKey = std::tuple<bool, std::int64_t, std::uint64_t>;

    JobId id{};
    JobSpec spec;
    Lane* lane = nullptr;
    Stage stage = Stage::open;
    Route route = Route::on_demand;
    /// Only once it is not open.
    Outcome outcome = Outcome::done;
    LossPtr lost_input;

    /// Units that no attempt holds. The last span goes next.
    nofail::small_vector<Span, 1> waiting;
    std::uint64_t done = 0;
    std::size_t chunks_out = 0;
    /// Chunks that are claimed and not yet committed. The job cannot end while there are any.
    std::size_t held = 0;
    /// Attempts that have been admitted to the data plan and have not started.
    std::size_t unstarted = 0;
    /// Kernel faults on any of its chunks.
    unsigned faults = 0;
    /// Allocations that drivers have refused it since its last commit.
    unsigned shortages = 0;
    /// Empty for a job of one unit.
    PerDevice<Pace> paces;
    /// The devices that have been sent its shared arrays, if it has any.
    nofail::vector<DeviceId> sharers;
    /// When the first of them was.
    Seconds shared_at = never;

    // Where it waits.
    std::uint64_t ticket = 0;
    /// On the work queue's clock. Among equal priorities, the lowest goes next.
    Seconds turn = 0;
    std::optional<Lane::Jobs::iterator> place;
    double queued_items = 0;
    std::optional<PlacingKey> placing_key;

    [[nodiscard]] bool is_open() const { return stage == Stage::open; }
    [[nodiscard]] double items(std::uint64_t units) const {
        return static_cast<double>(units) * spec.shape.items_per_unit;
    }
};

inline Footprints footprints_of(const JobSpec& job, std::uint64_t first_unit,
                                std::uint64_t end_unit) {
    Footprints footprints;
    if (job.data != nullptr) {
        job.data->add_footprints(first_unit, end_unit, footprints);
    }
    return footprints;
}

struct Chunk {
    std::shared_ptr<Job> job;
    Span span;
    /// The attempts that are still on a device: the first, and at most one speculative copy.
    nofail::small_vector<AttemptId, 2> attempts;
    bool duplicated = false;
    /// The token that lets exactly one attempt write the results.
    bool claimed = false;

    [[nodiscard]] bool open() const { return !claimed && job->is_open(); }
};

struct Batch {
    enum class Stage : std::uint8_t {
        /// The batch is placed, and more small tasks may join it.
        growing,
        /// The batch is placed, and takes none of its device's capacity yet.
        placed,
        /// The batch counts as its device's load, and may be waiting for its data.
        queued,
        /// The batch has gone to its device.
        started,
        /// Its device was lost after its results were secured.
        orphaned,
    };

    struct Attempt {
        /// Null once it has been given back, or has won and been delivered.
        std::shared_ptr<Chunk> chunk;
        bool winner = false;
    };

    BatchId id{};
    DeviceId device{};
    Stage stage = Stage::placed;
    std::optional<Hold> hold;
    nofail::vector<Attempt> attempts;

    // For predictions.
    std::shared_ptr<Profile> profile;
    /// Only to be compared, since it may have gone.
    const Lane* lane = nullptr;
    double items = 0;
    Seconds expected = 0;
    Seconds assigned_at = 0;
    /// What other lanes had queued before it, which says nothing about its own latency.
    Seconds behind_others = 0;
    /// Other devices could run some of it.
    bool has_rivals = false;
    bool small = false;
    /// Its time says how fast its profile's work goes.
    bool uniform = true;

    // For a batch that is admitted to the data plan.
    std::uint64_t epoch = 0;
    nofail::vector<Allocation> allocations;
    nofail::vector<Traffic> traffic;
    int priority = 0;
    std::shared_ptr<Partition> partition;

    [[nodiscard]] bool is_placed() const { return stage <= Stage::placed; }
    [[nodiscard]] bool has_started() const { return stage >= Stage::started; }
    [[nodiscard]] std::pair<std::int64_t, BatchId> rank() const {
        return {-std::int64_t{priority}, id};
    }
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
    Seconds budget_pause = tuning::first_budget_pause;
    bool budget_raised = false;

    /// Placed batches that have not started, and so are not among `batches`.
    nofail::map<BatchId, Batch*> placed;
    Seconds placed_time = 0;
    /// Pieces of work that have been placed since it last had none.
    std::size_t placed_in_a_row = 0;
    /// The ranks of the placed batches whose data is there.
    nofail::set<std::pair<std::int64_t, BatchId>> ready;
    /// Decayed sums over its transfers of Buffers.
    double link_bytes = tuning::guessed_link_bytes;
    Seconds link_time = tuning::guessed_link_time;
    Seconds link_since = 0;

    [[nodiscard]] bool idle() const { return batches.empty(); }
};

using Devices = PerDevice<Device>;

/// What has changed since `Planner::dispatch` last looked. Most events change none of it.
struct Changes {
    /// Some job may have lost its last device.
    bool hope = false;
    /// A speculative copy may have become worthwhile.
    bool loads = false;
    /// A job that could not be placed may fit now.
    bool placing = false;
};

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
