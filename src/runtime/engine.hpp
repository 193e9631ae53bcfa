#pragma once

#include "runtime/core.hpp"
#include "runtime/handover.hpp"
#include "support/mutex.hpp"
#include "support/threads.hpp"

#include <atomic>
#include <memory>
#include <mutex>

namespace clsched::runtime {

/// The one lock, and the transactions under it. Every event is a transaction: it changes the
/// `Core`, lets that decide what follows, and carries out the effects once the lock is released.
/// Thread-safe.
class Engine : public std::enable_shared_from_this<Engine> {
public:
    /// Use `start_engine`.
    explicit Engine(Options options);

    /// Calls `change(core)`, which may throw only before it has changed anything.
    void transact(auto change) {
        for (auto bindings = run(change); !bindings.empty();) {
            bindings = bind(bindings);
        }
    }

    /// Returns `access(core)`. Nothing is planned: what follows from a change, as a download does
    /// from a claim, waits for the next transaction.
    auto locked(auto access) {
        const std::scoped_lock lock(mutex_);
        return access(core_);
    }

    /// For jobs and Buffers alike. It is never zero.
    std::uint64_t next_id() { return ++count_; }

    // What threads share without the lock.

    const std::shared_ptr<const Configuration> configuration;
    const std::shared_ptr<SchedulerState> scheduler;
    const std::shared_ptr<support::Threads> copiers;
    /// The alarm's thread is apart from the workers, which are what the watchdog watches.
    support::Threads timer{"clsched-timer", 1};
    PlanCache plans;
    /// From workers to threads that are submitting.
    Handover<Delivery> deliveries;

private:
    using Bindings = nofail::vector<PendingBinding>;

    Bindings run(auto& change) {
        std::unique_lock lock(mutex_);
        change(core_);
        return finish(std::move(lock));
    }
    Bindings finish(std::unique_lock<support::BusyMutex> lock);
    Bindings bind(Bindings& bindings);
    void move_alarm();
    void on_alarm();

    std::atomic<std::uint64_t> count_ = 0;
    support::BusyMutex mutex_;
    Core core_;
};

} // namespace clsched::runtime
