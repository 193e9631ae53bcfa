#pragma once

// What passes between the runtime and a device's worker.

#include "device/driver/opencl.hpp"
#include "plan/specs.hpp"
#include "support/gate.hpp"
#include "support/nofail.hpp"
#include "work/bound_task.hpp"

#include <clsched/error.hpp>

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace clsched::device {

/// Orders a job with the application's commands on the device itself, so that the host need not see
/// either end before the next can start.
struct Chain {
    /// The job's kernels wait for these. It is fixed once the job is planned.
    std::vector<Owned<cl_event>> after;
    /// Completes with the job's last kernel. Only for reading once `has_end`.
    Owned<cl_event> end;
    std::atomic<bool> has_end = false;
};

/// One try at one chunk.
struct Attempt {
    std::shared_ptr<work::ActiveTask> active;
    plan::Piece piece;
    work::Interval indices;
    /// Null for most jobs.
    std::shared_ptr<Chain> chain;
    /// Closes when another attempt has won the chunk, or this one's device is given up.
    support::Gate gate;

    // Written on the device's side, and read by the runtime once the batch is delivered.
    bool won = false;
    std::uint64_t bytes_up = 0;
    std::uint64_t bytes_down = 0;
    work::Partials partials;

    [[nodiscard]] const work::BoundTask& task() const { return active->task; }
    [[nodiscard]] bool stale() const { return gate.closed() || active->gate.closed(); }
};

struct Batch {
    explicit Batch(std::size_t size) : attempts(size) {}

    plan::BatchId id{};
    nofail::vector<Attempt> attempts;
    plan::Seconds assigned_at = 0;
    plan::Seconds expected = 0;
    std::uint64_t budget = 0;
    /// Another device could take its work over, so keeping the inputs intact is worth some memory.
    bool has_fallback = false;
    /// It found the device idle, and no more of its job is to come.
    bool is_lone = false;
    /// As in `plan::Assignment`.
    nofail::vector<plan::Allocation> allocations;
    std::uint64_t epoch = 0;
    /// How many of its attempts have begun to run. Read once it is given back.
    std::size_t touched = 0;
};

struct Command {
    plan::Command planned;
    /// The host's copy of the whole buffer.
    std::shared_ptr<std::byte> host;
    /// Closes when its device is given up.
    support::Gate gate;
    plan::Seconds started = 0;
    /// That of the plan which it is part of.
    std::uint64_t epoch = 0;
};

/// Why a sound device cannot run a job.
struct Refusal {
    errc code = errc::invalid_argument;
    std::string reason;
    /// The job's own code threw this, so no other device need try.
    std::exception_ptr thrown = nullptr;
};

/// Thrown when the attempt at `position` cannot go on.
struct Refused : std::exception {
    Refused(std::size_t where, Refusal why)
        : position(where), refusal(nofail::make_shared<Refusal>(std::move(why))) {}

    std::size_t position;
    std::shared_ptr<Refusal> refusal;
};

struct Fault {
    /// The stage, the call and the OpenCL error.
    std::string reason;
    std::optional<plan::AttemptId> attempt;
    /// A kernel failed while it ran. One whose launch was refused cannot have harmed the device.
    bool in_kernel = false;
    /// As in `plan::Blame`.
    bool or_earlier = false;
    /// The device is sound but its context is not, and it held this many bytes.
    std::optional<std::uint64_t> out_of_memory;
    /// With that: `attempt` cannot be made smaller, so its job should move on.
    std::optional<Refusal> too_large;
    /// With that too: the allocation that was one too many.
    std::optional<plan::Command> command = std::nullopt;
};

/// Thrown when a device can no longer be trusted.
struct DeviceFault : std::exception {
    explicit DeviceFault(Fault what) : fault(nofail::make_shared<Fault>(std::move(what))) {}

    std::shared_ptr<Fault> fault;
};

/// Hears from one worker, on any of the library's threads, with none of the device's locks held.
class Listener {
public:
    Listener() = default;
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    virtual ~Listener() = default;

    virtual void opened() = 0;
    virtual void built(work::ProgramId program, work::Signatures kernels, std::string warnings) = 0;
    /// `may_pass` if the host was short of memory or threads.
    virtual void build_failed(work::ProgramId program, std::string log, bool may_pass) = 0;

    /// Runs the application's code on this thread, and returns what it throws.
    virtual std::exception_ptr run_user_code(const std::function<void()>& code) = 0;

    /// Sets each attempt's `won`. Only winners may write to a job's memory.
    virtual void claim(Batch& batch, plan::Hold hold) = 0;
    /// The winners' results are in place, or in their `partials`.
    virtual void delivered(const Batch& batch, bool representative) = 0;
    virtual void gave_back(const Batch& batch) = 0;
    /// Also gives the batch back.
    virtual void refused(const Batch& batch, std::size_t position, const Refusal& refusal) = 0;
    /// The attempts before `position` go on, and the rest are given back. Without a `refusal`, the
    /// device was short of memory.
    virtual void cut_short(const Batch& batch, std::size_t position, const Refusal* refusal) = 0;

    /// It is not `done` if there was no memory for an allocation, or its writer was given back.
    virtual void command_ended(const Command& command, bool done) = 0;
    virtual void ran_out(std::uint64_t bytes_held) = 0;
    /// The worker does nothing more, bar delivering batches that were secured.
    virtual void failed(const Fault& failure) = 0;
};

} // namespace clsched::device
