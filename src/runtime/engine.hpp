#pragma once

#include "device/batch.hpp"
#include "device/worker.hpp"
#include "plan/order/task_graph.hpp"
#include "plan/planner.hpp"
#include "runtime/catalog.hpp"
#include "runtime/handover.hpp"
#include "runtime/host.hpp"
#include "runtime/job_state.hpp"
#include "runtime/program_states.hpp"
#include "support/errors.hpp"
#include "support/mutex.hpp"
#include "support/nofail.hpp"

#include <clsched/options.hpp>
#include <clsched/range.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace clsched::detail {
class BufferState;
}

namespace clsched::runtime {

/// Joins the planner to the devices. Every event is a transaction: it takes the one lock, tells the
/// planner, and carries out the answer after releasing it. No driver and none of the application's
/// code is ever called under that lock. Thread-safe.
///
/// Its parts are in engine.cpp (transactions, start and end) and the files named engine_*.cpp.
class Engine : public std::enable_shared_from_this<Engine> {
public:
    /// Use `make_shared`, then `start`.
    explicit Engine(Options options);
    void start();
    /// Waits for all jobs and handlers, and releases the devices.
    void shut_down();
    /// Waits, up to a limit, for the builds under way and the launches that may compile again.
    void wait_for_compilers();

    [[nodiscard]] const std::vector<DeviceInfo>& devices() const { return home_->devices; }
    [[nodiscard]] const Options& options() const { return options_; }
    [[nodiscard]] const std::shared_ptr<SchedulerState>& home() const { return home_; }
    Job submit(const Range& range, Task task, const JobOptions& options, bool split);
    /// A job that runs `code` with the host's copy of the buffer current. The caller holds
    /// `SchedulerState::homecoming`, and so is served even while the scheduler is being destroyed.
    Job visit(const detail::ArrayArgument& buffer, std::function<void()> code);
    /// Counts the stream until it announces its end. Throws `Error` if it is too late for that.
    void admit_stream(const std::shared_ptr<detail::JobState>& stream);
    void cancel(plan::JobId job);
    /// Streams too. The application has asked it of no single job, so nothing is acknowledged.
    void cancel_all();
    /// These bytes have been freed, and whatever comes to their address is new.
    void forget_losses(const region::Region& region);
    /// Null unless a failed job has left some of these bytes.
    plan::LossPtr find_loss(const region::Region& region);
    void wait_all();
    Totals totals();
    /// Throws `std::bad_alloc`.
    std::shared_ptr<detail::BufferState> make_buffer(std::uint64_t bytes);
    void drop_buffer(plan::DataId buffer);
    /// Null if no device gains from pinned memory.
    std::shared_ptr<const device::Context> pinning_context();

private:
    class Link;

    /// What a filter leaves.
    struct Choice {
        const plan::DeviceSet* devices = nullptr;
        /// The same, and the host threads if it allows twins.
        const plan::DeviceSet* with_host = nullptr;
    };

    /// One phase of a job.
    struct Leg {
        work::Steps steps;
        const Choice* choice = nullptr;
        const plan::DeviceSet* devices = nullptr;
        Kind* kind = nullptr;
        bool silent = false;
    };

    /// A job that has not ended, and the phase that it is in.
    struct Entry : Leg {
        using Refusals = nofail::vector<std::pair<plan::DeviceId, device::Refusal>>;

        std::shared_ptr<detail::JobState> state;
        Range range{0};
        bool split = false;
        std::string label;
        int priority = 0;
        /// The phases to come, the next one last.
        nofail::vector<Leg> later;
        std::size_t phases = 1;
        /// Set once its kernels are known and its arguments have been checked against them.
        std::shared_ptr<work::ActiveTask> active;

        bool unblocked = false;
        /// It may be placed behind the jobs that it still waits for.
        bool ahead = false;
        bool needs_check = false;
        /// Its kernels keep variables in its device's context.
        bool has_state = false;
        bool planned = false;
        /// A launch that `Options::check` makes, which the application never sees.
        bool internal = false;
        /// What it ends with if the planner says that it was stopped.
        std::exception_ptr stop_reason;
        /// Its own code threw, or a job that it was placed behind failed, so it has failed even if
        /// every chunk is then committed.
        bool doomed = false;
        bool cancelled = false;
        /// Set if it fails because of another job, which stays the cause for those after it.
        plan::LossPtr cause;
        Refusals refusals;
        std::string last_failure;
    };

    /// A device, through all of its lives.
    struct Seat {
        /// Null while it is retired.
        std::shared_ptr<device::Worker> worker;
        /// Tells a worker's news from that of one that was given up.
        std::uint64_t life = 0;
        /// And commands.
        std::size_t batches = 0;
        plan::Seconds busy_since = 0;

        /// Why it was retired; empty once it is back.
        std::string reason;
        /// The application has been told so.
        bool announced = false;
        /// The last of its workers to have been abandoned.
        std::weak_ptr<device::Worker> hung;
        plan::Seconds pause = 0;
        plan::Seconds trial_at = plan::never;
        /// When to see whether it is still connected, if it has work by then.
        plan::Seconds roll_call_at = plan::never;
        std::size_t delivered = 0;
        DeviceTotals totals;
    };

    struct Flying {
        plan::DeviceId device{};
        std::shared_ptr<device::Batch> batch;
        std::optional<plan::Hold> hold;
        /// Batches are sent in this order, which is not that of their ids.
        std::uint64_t number = 0;
        /// Its device has been lost.
        bool orphan = false;
    };

    struct Submission {
        Range range{0};
        bool split = false;
        /// The library's own access to a buffer, which the destructor does not refuse.
        bool is_visit = false;
    };

    struct Delivery {
        plan::BatchId batch{};
        bool representative = false;
    };

    struct Kept {
        std::weak_ptr<detail::BufferState> store;
        std::shared_ptr<std::byte> host;
        std::uint64_t bytes = 0;
    };

    /// What a transaction does, or destroys, once the lock is released.
    struct Effects {
        /// The worker is null for a host thread.
        nofail::vector<std::pair<std::shared_ptr<device::Worker>, std::shared_ptr<device::Batch>>>
            runs;
        nofail::vector<std::pair<std::shared_ptr<device::Worker>, std::shared_ptr<device::Command>>>
            commands;
        nofail::vector<std::shared_ptr<detail::JobState>> ended;
        nofail::vector<std::shared_ptr<void>> garbage;
        bool move_alarm = false;
        /// The planner has been told something since its last answer.
        bool plan_again = false;
    };

    template <class Change>
    void transact(Change change);
    void reserve_memory(std::size_t jobs) const;
    void settle();
    void act_on(plan::Decisions& decisions, plan::Seconds now);
    void carry_out(Effects& effects);
    void on_alarm();

    // Jobs.
    Job submit(Task task, const JobOptions& options, const Submission& how);
    void enter(const std::shared_ptr<detail::JobState>& state, const work::Phases& phases,
               std::span<const region::Footprint> uses, const JobOptions& options,
               const Submission& how);
    void refuse_if_ending() const;
    const Choice& choice_for(const Filter& filter);
    [[nodiscard]] bool is_host(plan::DeviceId device) const {
        return plan::index(device) >= properties_.size();
    }
    Leg prepare(const work::Phase& phase, const Range& range, const Choice& choice);
    void start_leg(Entry& entry, const Leg& leg);
    void return_loan(Entry& entry);
    void doom(Entry& entry, const std::exception_ptr& error);
    void bind(Entry& entry);
    void claim_program_states(Entry& entry);
    void advance(Entry& entry);
    void cancel(Entry& entry);
    void stop(Entry& entry, std::exception_ptr reason);
    void end(Entry& entry, const std::exception_ptr& error);

    void on_release(const plan::Notice& release);
    void on_ending(const plan::Ending& ending);
    /// `message` returns the text.
    [[nodiscard]] static std::exception_ptr error_for(const Entry& entry, errc code,
                                                      const auto& message) {
        return support::make_error(code, [&] {
            return (entry.label.empty() ? std::string() : "job '" + entry.label + "': ") +
                   message();
        });
    }
    [[nodiscard]] std::exception_ptr no_device_error(const Entry& entry) const;

    // Options::check.
    void start_check(Entry& entry);
    plan::DeviceId run_for_check(work::BoundTask task, Kind& kind, const plan::DeviceSet& devices);

    // Batches.
    void on_assignment(plan::Assignment& assignment, plan::Seconds now);
    void claim(device::Batch& batch, plan::Hold hold);
    void delivered(const device::Batch& batch, bool representative);
    void take_deliveries();
    void accept(const Delivery& delivery);
    void combine(plan::DeviceId device, device::Attempt& attempt, detail::JobState& job);
    void commit(plan::DeviceId device, const device::Attempt& attempt);
    void give_back(const device::Batch& batch, std::size_t position,
                   const device::Refusal* refusal);
    void cut_short(const device::Batch& batch, std::size_t position,
                   const device::Refusal* refusal);
    void spoil_touched(const device::Batch& batch, std::size_t first,
                       const device::Refusal* refusal);
    void note_refusal(plan::AttemptId attempt, const device::Refusal& refusal);
    static void add_refusal(Entry& entry, plan::DeviceId device, const device::Refusal& refusal);
    void drop(plan::BatchId batch);

    void run_on_host(const std::shared_ptr<device::Batch>& batch);

    // Buffers.
    void bring_buffers_home();
    bool write_back(detail::BufferState& store);
    void on_errand(const plan::Command& order, plan::Seconds now);
    void command_ended(const device::Command& command, bool done);
    void take_back_errands(plan::DeviceId device);
    void on_misfit(const plan::Misfit& misfit);

    // Totals and tracing.
    void tally(Entry& entry, plan::DeviceId device, const DeviceReport& part, double progress = 0);
    Seat& occupy(plan::DeviceId device, plan::Seconds now);
    void vacate(plan::DeviceId device, std::size_t batches);
    [[nodiscard]] trace::State state_of(plan::DeviceId device, bool any_unbound);
    void record_states();

    // Builds.
    void request_builds(Kind& kind, const plan::DeviceSet& devices);
    void request_builds(Kind& kind, plan::DeviceId device);
    void on_build(plan::DeviceId device, work::ProgramId program, ProgramRecord::OnDevice result);
    void update(Kind& kind, plan::DeviceId device);
    void retry_builds(Kind& kind);
    void resume_unbound();
    void bind_when_known(Entry& entry);
    void leave(Kind& kind);

    // Health.
    void open(plan::DeviceId device, bool trial);
    bool reopen(plan::DeviceId device, bool trial);
    static void schedule_trial(Seat& seat, plan::Seconds now);
    void on_opened(plan::DeviceId device);
    void retire(plan::DeviceId device, const device::Fault& failure);
    void doom_jobs_with_state(plan::DeviceId device);
    void take_back_batches(plan::DeviceId device, bool blameless);
    void hurry_trials(const plan::DeviceSet& devices);
    [[nodiscard]] static bool is_stuck(const Seat& seat);
    [[nodiscard]] plan::Seconds hang_deadline(const Seat& seat) const;
    [[nodiscard]] device::Fault silence_of(plan::DeviceId device) const;
    [[nodiscard]] plan::Seconds next_health_check() const;
    void check_health(plan::Seconds now, const plan::DeviceSet& disconnected);
    void tell(DeviceEvent::Kind kind, plan::DeviceId device);

    const Options options_;
    std::string why_no_devices_;
    const std::vector<device::DeviceProperties> properties_;
    const work::CommonLimits limits_;
    const std::shared_ptr<Host> host_ = nofail::make_shared<Host>();
    const std::shared_ptr<SchedulerState> home_ = nofail::make_shared<SchedulerState>();
    std::shared_ptr<support::Threads> copiers_;
    /// Reviews, trials and the watchdog. It is apart from the workers, which are what it watches.
    support::Threads timer_{"clsched-timer", 1};
    std::atomic<std::uint64_t> job_count_ = 0;
    /// From workers to threads that are submitting.
    Handover<Delivery> deliveries_;

    support::BusyMutex mutex_;
    plan::Planner planner_;
    plan::TaskGraph task_graph_;
    Catalog catalog_;
    ProgramStates program_states_;
    plan::PerDevice<Seat> seats_;
    /// Workers that were given up and may still be cleaning up.
    nofail::vector<std::shared_ptr<device::Worker>> former_workers_;
    nofail::unordered_map<plan::JobId, Entry> entries_;
    nofail::unordered_map<plan::BatchId, Flying> flying_;
    nofail::unordered_map<plan::BatchId, std::shared_ptr<device::Command>> commands_;
    nofail::unordered_map<plan::DataId, Kept> buffers_;
    std::unordered_map<std::string, Choice> filters_;
    nofail::vector<std::weak_ptr<detail::JobState>> streams_;
    Choice host_only_;
    DeviceTotals host_totals_;
    std::uint64_t loan_count_ = 0;
    std::uint64_t flying_count_ = 0;
    plan::Seconds alarm_at_ = plan::never;
    /// Some build has failed for want of memory or threads.
    bool any_build_may_pass_ = false;
    /// The destructor has seen the last job end, and takes no more.
    bool ending_ = false;
    bool closing_ = false;
    /// Of the transaction under way.
    Effects* effects_ = nullptr;
};

template <class Change>
void Engine::transact(Change change) {
    Effects effects;
    {
        const std::scoped_lock lock(mutex_);
        effects_ = &effects;
        change();
        settle();
        effects_ = nullptr;
    }
    carry_out(effects);
}

} // namespace clsched::runtime
