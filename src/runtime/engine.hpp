#pragma once

#include "inference/analyses.hpp"
#include "runtime/core.hpp"
#include "runtime/foreign/adoption.hpp"
#include "runtime/handover.hpp"
#include "runtime/intake.hpp"
#include "support/mutex.hpp"
#include "support/threads.hpp"

#include <atomic>
#include <memory>
#include <mutex>

namespace clsched::runtime {

/// One core is left for the workers, whose delays the link would feel.
unsigned copier_count();

/// Whose thread makes a transaction. The application's may take the short path.
enum class Caller : std::uint8_t {
    library,
    /// It serves the intake, and every submitter waits for it.
    planner,
    submitter,
    /// It will wait for the job that it submits.
    waiter,
};

/// The one lock, and the transactions under it. Every event is a transaction: it changes the
/// `Core`, lets that decide what follows, and carries out the effects once the lock is released.
/// Thread-safe.
class Engine : public std::enable_shared_from_this<Engine> {
public:
    /// Use `start_engine`.
    explicit Engine(Options options);

    /// Calls `change(core)`, which may throw only before it has changed anything.
    void transact(auto change, Caller caller = Caller::library) {
        for (auto bindings = run(change, caller); !bindings.empty();) {
            bindings = bind(bindings);
        }
    }

    /// Returns `access(core)`. Nothing is planned: what follows from a change, as a download does
    /// from a claim, waits for the next transaction.
    auto locked(auto access) {
        const std::scoped_lock lock(mutex_);
        return access(core_);
    }

    /// Ends what the calling thread has been left, and ends its stay among the `deliveries`.
    void accept_deliveries();

    /// Serves the intake on one of the copiers, until the burst is over.
    void serve_burst();

    /// For jobs and Buffers alike. It is never zero.
    std::uint64_t next_id() { return ++count_; }

    // What threads share without the lock.

    const std::shared_ptr<const Configuration> configuration;
    const std::shared_ptr<SchedulerState> scheduler;
    const std::shared_ptr<support::Threads> copiers;
    /// The alarm's thread is apart from the workers, which are what the watchdog watches.
    support::Threads timer{"clsched-timer", 1};
    PlanCache plans;
    inference::Analyses analyses;
    Adoptions adoptions;
    EventWatch events;
    /// From workers to threads that are submitting or waiting.
    Handover<Delivery> deliveries;
    Intake intake;

private:
    using Bindings = nofail::vector<PendingBinding>;

    Bindings run(auto& change, Caller caller) {
        std::unique_lock lock(mutex_);
        change(core_);
        return finish(std::move(lock), caller);
    }
    Bindings finish(std::unique_lock<support::BusyMutex> lock, Caller caller);
    Bindings bind(Bindings& bindings);
    void move_alarm();
    void on_alarm();

    std::atomic<std::uint64_t> count_ = 0;
    support::BusyMutex mutex_;
    Core core_;
};

} // namespace clsched::runtime
