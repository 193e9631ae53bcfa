#pragma once

#include "device/batch.hpp"
#include "runtime/foreign/events.hpp"
#include "runtime/handles/job_state.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/tables/catalog.hpp"
#include "runtime/tables/device_choices.hpp"

#include <clsched/range.hpp>

namespace clsched::runtime {

/// The steps of a job that run together, in one kind of place.
struct JobPhase {
    work::Steps steps;
    const DeviceChoice* choice = nullptr;
    /// One of the choice's two sets, or the host's threads if no device can run the phase.
    const plan::DeviceSet* devices = nullptr;
    SequenceRecord* sequence = nullptr;
    /// The library added the phase, so it counts in no report.
    bool silent = false;
};

/// What a job has to do with the application's OpenCL objects.
struct ForeignObjects {
    /// `JobOptions::after`, until the event watch or the chain takes them.
    PendingCommands after;
    bool awaits_events = false;
    /// All of its steps, if they use adopted Buffers.
    work::Steps adopting;
    bool has_reclaimed = false;
    /// It runs on those Buffers' device alone.
    bool stays_home = false;
    /// Set if its kernels there are all that it does, and the driver allows it.
    std::shared_ptr<device::Chain> chain;
};

/// A job's one record: what its `Job` handles see, and what the engine's lock guards until it ends.
struct JobRecord : detail::JobState {
    using JobState::JobState;

    enum class Kind : std::uint8_t {
        whole,
        split,
        /// A launch that `Options::check` makes, which the application never sees.
        check,
    };

    /// How far the current phase has come.
    enum class Stage : std::uint8_t {
        /// No device has built its kernels yet.
        building,
        /// A thread is reading its steps, outside the lock, so it cannot end.
        binding,
        /// `active` is set, and `Options::check` must see it before it runs.
        unchecked,
        checking,
        /// It waits only for its turn in the task graph.
        bound,
        /// The planner has it, and says when it ends.
        planned,
        /// It is a read that has gone ahead. Its caller may count on the end of the jobs before it.
        early,
    };

    /// What the task graph allows.
    enum class Order : std::uint8_t { blocked, may_go_ahead, unblocked };

    /// Why the job is to end early, with `stop_reason`.
    enum class Stop : std::uint8_t {
        none,
        cancelled,
        /// Its own code threw, or an input is lost. It fails even if every chunk is then committed.
        failed,
    };

    [[nodiscard]] Call call() const {
        return phase.silent ? Call{1, phase.steps, false}
                            : Call{range, phase.steps, kind == Kind::split};
    }

    /// Keeps the reason for the job's error and for its report.
    void note_refusal(plan::DeviceId device, const device::Refusal& refusal) {
        refusals.emplace(device, device::Refusal{refusal.code, nofail::text(refusal.reason)});
        DeviceReport part;
        part.note = nofail::text(refusal.reason);
        tally(device, part);
    }

    Kind kind = Kind::whole;
    Range range{0};
    std::string label;
    int priority = 0;
    /// Zero unless the `MergeHistory` has chosen whether to split it. Its time for that counts from
    /// when a phase was first planned, and includes what its submission took after that choice.
    std::size_t merge_key = 0;
    plan::Seconds planned_at = 0;
    plan::Seconds planning = 0;
    /// What its finished phases would have taken their quickest devices.
    plan::Seconds alone = 0;
    ForeignObjects foreign;

    JobPhase phase;
    /// The phases to come, the next one last.
    nofail::vector<JobPhase> later;
    std::size_t phase_count = 1;
    Stage stage = Stage::building;
    Order order = Order::blocked;
    std::shared_ptr<work::ActiveTask> active;
    /// Its kernels keep variables in its device's context.
    bool has_variables = false;

    Stop stop_kind = Stop::none;
    std::exception_ptr stop_reason;
    /// Set if it fails because of another job, which stays the cause for those after it.
    plan::LossPtr cause;
    nofail::map<plan::DeviceId, device::Refusal> refusals;
    std::string last_failure;
};

} // namespace clsched::runtime
