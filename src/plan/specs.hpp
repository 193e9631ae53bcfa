#pragma once

// What the planner is told, and what it answers.

#include "plan/ids.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace clsched::plan {

struct DeviceSpec {
    /// It computes on the cores that also feed the other devices.
    bool on_host_cores = false;
    /// It has no transfers to overlap, so a short queue keeps it busy.
    bool shares_memory = false;
    /// A launch with fewer work-groups, or fewer work-items, leaves part of the device idle.
    std::uint64_t width_in_groups = 1;
    std::uint64_t width_in_items = 1;
    std::uint64_t memory = std::uint64_t{1} << 40U;
    unsigned exec_queues = 1;
    /// It is one host thread, which runs one chunk at a time, in place, and needs no build.
    bool is_host = false;
};

/// A job's range as a row of equal units, between which it may be cut.
struct Shape {
    std::uint64_t units = 1;
    double items_per_unit = 1;
    double groups_per_unit = 1;
    /// Device memory: for each unit, and for any chunk however small.
    double bytes_per_unit = 0;
    double fixed_bytes = 0;
    /// Bytes over the link for each unit, in the busier direction.
    double traffic_per_unit = 0;
    /// Some of that traffic is not pinned, and passes through staging.
    bool staged = false;
    /// Its data is small enough to share transfers with other jobs.
    bool small = false;
    /// A hash of the scalar arguments, which may change what an item costs.
    std::uint64_t fingerprint = 0;
};

struct JobSpec {
    KindId kind{};
    /// From `Planner::intern`.
    const DeviceSet* devices = nullptr;
    Shape shape;
    int priority = 0;
    unsigned retries = 0;
};

/// Units [begin, end) of a job.
struct Piece {
    JobId job{};
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
};

struct Assignment {
    BatchId batch{};
    DeviceId device{};
    std::vector<Piece> pieces;
    /// What it should add to the device's work; zero if unknown.
    Seconds expected = 0;
    /// How much memory the device should hold, unless one batch alone needs more.
    std::uint64_t budget = 0;
    /// If it is a whole job on an idle device, the earliest that it can end.
    Seconds lone_end = never;
};

/// A position in a batch.
struct AttemptId {
    BatchId batch{};
    std::size_t position = 0;
};

/// What a batch that has won its chunks leaves behind if its device is lost.
enum class Hold : std::uint8_t {
    /// The results are on the host, and will be committed whatever becomes of the device.
    secured,
    /// Outputs may be partly written, but the inputs are intact and the device can do no more harm.
    retryable,
    /// An input may be partly overwritten, or the device may still write to the job's memory.
    fragile,
};

enum class Outcome : std::uint8_t {
    done,
    /// By `Planner::stop`.
    stopped,
    /// Every device of the job is down, or unable to run it.
    no_device,
    out_of_retries,
    /// The same chunk was running on two devices when they failed.
    faulty_kernel,
    /// A device was lost with a fragile hold.
    data_lost,
};

struct Ending {
    JobId job{};
    Outcome outcome = Outcome::done;
};

struct Decisions {
    std::vector<Assignment> assignments;
    /// None of these jobs has an attempt left that may touch its memory, bar copies of inputs.
    std::vector<Ending> endings;
    /// When to call `dispatch` again if nothing happens before.
    Seconds review_at = never;
};

} // namespace clsched::plan
