#include "runtime/host/host.hpp"

#include "plan/ids.hpp"
#include "runtime/handles/job_state.hpp"
#include "runtime/host/exit_watch.hpp"
#include "support/clock.hpp"
#include "support/weak_list.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace clsched::runtime {

Host::Scope::Scope(const Host& host, const detail::JobState* stream)
    : host_(&host), stream_(stream), outer_(std::exchange(innermost, this)) {}

Host::Scope::~Scope() {
    innermost = outer_;
}

unsigned Host::step_threads() {
    return std::max(2U, std::thread::hardware_concurrency());
}

void Host::end() {
    // One may be left: a handler that is destroying the scheduler waits for all but itself.
    if (--outstanding_ <= 1) {
        const std::scoped_lock lock(mutex_);
        drained_.notify_all();
    }
}

support::Threads& Host::threads_for(Role role) {
    switch (role) {
    case Role::handler: return handlers_;
    case Role::reduction: return reductions_;
    case Role::device_event: return device_events_;
    case Role::step: return steps_;
    case Role::check: break;
    }
    return checks_;
}

bool Host::post(Role role, nofail::Function&& function) {
    {
        const std::scoped_lock lock(mutex_);
        if (closed_) {
            return false;
        }
        begin();
    }
    threads_for(role).post([self = shared_from_this(), run = std::move(function)]() mutable {
        try {
            const WatchExitHere watch;
            // Destroyed before it is counted off, since that too may run the application's code.
            std::exchange(run, {})();
        } catch (...) {
            self->record_current_exception();
        }
        self->end();
    });
    return true;
}

bool Host::is_needed_by(const detail::JobState* job) const {
    const Scope* scope = Scope::innermost;
    return reductions_.is_current() || steps_.is_current() ||
           (scope != nullptr && scope->host_ == this &&
            (scope->stream_ == nullptr || scope->stream_ == job));
}

bool Host::is_calling() const {
    return handlers_.is_current() || reductions_.is_current() || device_events_.is_current() ||
           steps_.is_current() || (Scope::innermost != nullptr && Scope::innermost->host_ == this);
}

void Host::note_submission(const std::shared_ptr<detail::JobState>& job) const {
    const Scope* scope = Scope::innermost;
    if (scope != nullptr && scope->host_ == this && scope->submitted != nullptr) {
        scope->submitted->push_back(job);
    }
}

void Host::record_current_exception() {
    failures_.record(nofail::make_shared<Failure>(std::current_exception()));
}

void Host::remember(const std::shared_ptr<detail::JobState>& job) {
    const std::scoped_lock lock(mutex_);
    support::append_weak(keepers_, job);
}

bool Host::is_drained_by(double deadline) {
    const std::size_t own = is_calling() ? 1 : 0;
    std::unique_lock lock(mutex_);
    return drained_.wait_until(lock, support::to_time_point(deadline),
                               [&] { return outstanding_ <= own; });
}

void Host::drain() {
    is_drained_by(plan::never);
    std::unique_lock lock(mutex_);
    const auto keepers = std::exchange(keepers_, {});
    lock.unlock();
    for (const std::weak_ptr<detail::JobState>& keeper : keepers) {
        if (const auto job = keeper.lock()) {
            job->release_objects();
        }
    }
}

void Host::close() {
    drain();
    {
        const std::scoped_lock lock(mutex_);
        closed_ = true;
    }
    // Something may have been posted between the two.
    drain();
    for (const Role role :
         {Role::handler, Role::reduction, Role::device_event, Role::check, Role::step}) {
        threads_for(role).join(plan::never);
    }
}

} // namespace clsched::runtime
