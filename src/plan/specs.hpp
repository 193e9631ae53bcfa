#pragma once

// What the planner is told, and what it answers.

#include "plan/data/command.hpp"
#include "plan/ids.hpp"
#include "plan/order/losses.hpp"
#include "support/nofail.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>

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
    std::uint64_t largest_allocation = UINT64_MAX;
    /// It idles for a round trip or two after every chunk, however many are queued.
    bool pauses_between_chunks = false;
    /// Allocations past this still succeed, but in memory that is far slower.
    std::uint64_t spills_at = UINT64_MAX;

    [[nodiscard]] std::uint64_t fast_memory() const { return std::min(memory, spills_at); }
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
    /// It needs device memory besides its Buffers' allocations, and this much of that for each
    /// unit.
    bool needs_transient = true;
    double transient_per_unit = 0;
    /// It slices or writes a buffer, so it matters where that is.
    bool bound_to_data = false;
    /// How far its widest halo on a buffer reaches.
    double halo_units = 0;
    /// What its halos on Buffers add to a chunk, on both sides.
    double halo_bytes = 0;
    /// Of `shared` arrays, which each device must get before its first chunk.
    std::uint64_t shared_bytes = 0;
    /// It is for the host, and only copies a few bytes out of a Buffer. So it needs no free thread,
    /// and may be placed behind the job that writes them.
    bool is_quick_read = false;
};

struct JobSpec {
    SequenceId sequence{};
    /// From `CostModel::intern`.
    const DeviceSet* devices = nullptr;
    Shape shape;
    int priority = 0;
    unsigned retries = 0;
    /// Null unless it uses buffers. It lasts until the job ends.
    const DataMap* data = nullptr;
    /// The planner sets this, from `note_gathers`.
    std::uint64_t gathered_bytes = 0;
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
    nofail::vector<Piece> pieces;
    /// What it should add to the device's work; zero if unknown.
    Seconds expected = 0;
    /// How much memory the device should hold, unless one batch alone needs more.
    std::uint64_t budget = 0;
    /// The device is idle, and nothing of its job is left waiting.
    bool is_lone = false;
    /// For each footprint of each piece.
    nofail::vector<Allocation> allocations;
    nofail::vector<Traffic> traffic;
    /// Zero unless it is in the data plan: it uses Buffers, or they make way for it. If a device
    /// gives such a batch back, it must give back all later ones of that epoch, which may have
    /// counted on it.
    std::uint64_t epoch = 0;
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

struct Claim {
    /// For each attempt of the batch, whether it has won its chunk.
    nofail::vector<bool> won;
    /// The attempts that have just lost to these. They must stop reading the job's memory.
    nofail::vector<AttemptId> losers;
};

enum class Outcome : std::uint8_t {
    done,
    /// By `JobTracker::stop`.
    stopped,
    /// Every device of the job is down, or unable to run it.
    no_device,
    out_of_retries,
    /// A device failed in its kernel twice: on the same chunk, or before any chunk was done.
    faulty_kernel,
    /// A device was lost with a fragile hold.
    data_lost,
    /// Part of a buffer that it reads has no copy left.
    input_lost,
};

struct Ending {
    JobId job{};
    Outcome outcome = Outcome::done;
    /// Of `input_lost`.
    LossPtr loss;
};

/// The job will not run on this device, since it needs this much memory at once.
struct Misfit {
    JobId job{};
    DeviceId device{};
    std::uint64_t bytes = 0;
};

struct Decisions {
    nofail::vector<Assignment> assignments;
    /// None of these jobs has an attempt left that may touch its memory, bar copies of inputs.
    nofail::vector<Ending> endings;
    nofail::vector<Misfit> misfits;
    nofail::vector<Command> commands;
    /// These jobs have been placed, so others may be placed behind them before they end.
    nofail::small_vector<JobId, 2> issued;
    /// Dropped buffers whose host copies are no longer needed.
    nofail::vector<DataId> freed;
    /// When to call `dispatch` again if nothing happens before.
    Seconds review_at = never;
};

} // namespace clsched::plan
