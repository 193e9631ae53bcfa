#include "runtime/handles/job_state.hpp"

#include "runtime/engine.hpp"
#include "runtime/waiting.hpp"
#include "support/clock.hpp"
#include "support/errors.hpp"
#include "work/access.hpp"
#include "work/data_object.hpp"
#include "work/phases.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

namespace clsched {
namespace detail {
namespace {

/// Whether the steps hold any of the application's objects, whose destructors are its code.
bool holds_objects(work::Steps steps) {
    bool any = std::ranges::any_of(steps, [](const Step& step) {
        return step.code != nullptr && !work::is_host_access(step);
    });
    work::for_each_array(steps, [&](const ArrayArgument& array, auto /*where*/) {
        any |= array.mode != Mode::scratch && ((array.owner && array.object == nullptr) ||
                                               (array.reducer && !array.reducer->is_standard()));
    });
    return any;
}

} // namespace

JobState::JobState(plan::JobId id, std::shared_ptr<const runtime::SchedulerState> scheduler,
                   Task task)
    : id_(id), scheduler_(std::move(scheduler)), steps_(std::move(Access::steps(task))),
      keeps_objects_(holds_objects(steps_)) {}

void JobState::list_owners(plan::Loss& failure) const {
    work::for_each_array(steps_, [&](const ArrayArgument& array, auto /*where*/) {
        if (array.owner && array.mode != Mode::scratch) {
            failure.owners.emplace_back(work::region_of(array), array.owner);
        }
    });
}

void JobState::tally(plan::DeviceId device, const DeviceReport& part, double progress) {
    device = std::min(device, plan::DeviceId{scheduler_->devices.size()});
    const std::scoped_lock lock(mutex_);
    auto entry =
        std::ranges::find_if(tallies_, [&](const auto& other) { return other.first == device; });
    if (entry == tallies_.end()) {
        entry = tallies_.emplace(entry, device, DeviceReport{});
    }
    DeviceReport& total = entry->second;
    total.items += part.items;
    total.chunks += part.chunks;
    total.failures += part.failures;
    total.bytes_up += part.bytes_up;
    total.bytes_down += part.bytes_down;
    if (!part.note.empty()) {
        total.note = nofail::text(part.note);
    }
    // Rounding must not reach 1 before the job is done.
    progress_ = std::min(progress_ + progress, std::nextafter(1.0, 0.0));
}

void JobState::absorb(const JobState& other) {
    std::unique_lock lock(other.mutex_);
    const auto tallies = other.tallies_;
    lock.unlock();
    for (const auto& [device, part] : tallies) {
        tally(device, part);
    }
}

void JobState::when_ended(nofail::Function function) {
    std::unique_lock lock(mutex_);
    if (ended_) {
        lock.unlock();
        function();
    } else {
        watchers_.push_back(std::move(function));
    }
}

void JobState::end(std::shared_ptr<runtime::Failure> failure) {
    const std::scoped_lock lock(mutex_);
    if (!failure) {
        progress_ = 1;
    }
    failure_ = std::move(failure);
    ended_ = true;
    if (ended_as_asked()) {
        scheduler_->host->failures().record_cancel(*failure_);
    }
}

/// Whether the application has cancelled the job, and nothing worse than a cancel has ended it.
bool JobState::ended_as_asked() const {
    return ended_ && failure_ && cancel_requested_ && plan::root_of(failure_->loss())->is_cancel;
}

void JobState::announce(std::shared_ptr<JobState> job) {
    std::unique_lock lock(job->mutex_);
    nofail::vector<Handler> handlers = std::exchange(job->handlers_, {});
    const bool keeps_objects = job->keeps_objects_;
    const auto watchers = std::exchange(job->watchers_, {});
    lock.unlock();
    job->has_ended_.notify_all();
    for (const nofail::Function& watcher : watchers) {
        watcher();
    }

    const std::shared_ptr<runtime::Host> host = job->scheduler_->host;
    if (keeps_objects || !handlers.empty()) {
        // The last reference may be this one, and destructors are the application's code too.
        nofail::Function finish = [job = std::move(job), handlers = std::move(handlers),
                                   keeps_objects] {
            for (const Handler& handler : handlers) {
                job->run_handler(handler);
            }
            if (keeps_objects && job.use_count() > 1) {
                job->scheduler_->host->remember(job);
            }
        };
        // It is refused only for a stream that has just destroyed its own scheduler.
        if (!host->post(runtime::Host::Role::handler, std::move(finish))) {
            finish(); // NOLINT(bugprone-use-after-move): a refusal leaves it.
        }
    }
    job = nullptr;
    host->end();
}

/// Jobs that were submitted before a failure is acknowledged must still meet its losses.
void JobState::order_earlier_submissions() const {
    const std::shared_ptr<runtime::Engine> engine =
        failure_ && !scheduler_->process.is_forked() ? scheduler_->live_engine() : nullptr;
    if (engine && !engine->intake.empty()) {
        engine->transact([&](runtime::Core& core) { engine->intake.drain(core.jobs); });
    }
}

void JobState::run_handler(const Handler& handler) {
    order_earlier_submissions();
    if (ended_as_asked()) {
        failure_->acknowledge();
    }
    try {
        handler(Access::job(shared_from_this()));
    } catch (...) {
        scheduler_->host->record_current_exception();
    }
    std::unique_lock lock(mutex_);
    --handlers_unfinished_;
    release_if_unwanted(std::move(lock));
}

void JobState::on_done(Handler handler) {
    scheduler_->refuse_if_forked();
    std::unique_lock lock(mutex_);
    ++handlers_unfinished_;
    if (!ended_) {
        handlers_.push_back(std::move(handler));
        return;
    }
    lock.unlock();
    const auto shared = nofail::make_shared<Handler>(std::move(handler));
    const auto self = shared_from_this();
    if (!scheduler_->host->post(runtime::Host::Role::handler, [self, shared] {
            self->run_handler(std::exchange(*shared, nullptr));
        })) {
        (*shared)(Access::job(self));
    }
}

/// The application has seen the job end, but has not been told how.
void JobState::observe() {
    order_earlier_submissions();
    if (ended_as_asked()) {
        failure_->acknowledge();
    } else if (failure_) {
        plan::root_of(failure_->loss())->noticed = true;
    }
    // After a fork, the job's lock may be held by a thread that no longer exists.
    if (!scheduler_->process.is_forked()) {
        release_objects();
    }
}

void JobState::release_objects() {
    std::unique_lock lock(mutex_);
    observed_ = true;
    release_if_unwanted(std::move(lock));
}

void JobState::release_if_unwanted(std::unique_lock<std::mutex> lock) {
    if (observed_ && handlers_unfinished_ == 0) {
        const std::vector<Step> steps = std::exchange(steps_, {});
        keeps_objects_ = false;
        lock.unlock();
    }
}

bool JobState::wait_for(double seconds) {
    if (!ended_) {
        scheduler_->refuse_if_forked();
        const plan::Seconds deadline = support::now() + seconds;
        if (seconds > 0) {
            runtime::help_until(*scheduler_, [&] { return ended_.load(); }, deadline);
        }
        std::unique_lock lock(mutex_);
        if (!ended_ &&
            (!(seconds > 0) || !has_ended_.wait_until(lock, support::to_time_point(deadline),
                                                      [&] { return ended_.load(); }))) {
            return false;
        }
    }
    observe();
    return true;
}

void JobState::wait() {
    runtime::help_until(*scheduler_, [&] { return ended_.load(); }, plan::never);
    if (!ended_) {
        scheduler_->refuse_if_forked();
        std::unique_lock lock(mutex_);
        if (!ended_ && scheduler_->host->is_needed_by(this)) {
            throw Error(errc::would_deadlock,
                        "the job may need this thread, which is running a step, a reduction or the "
                        "job's own stream; order the work by its data, or use on_done");
        }
        has_ended_.wait(lock, [&] { return ended_.load(); });
    }
    observe();
    if (failure_) {
        failure_->deliver();
    }
}

void JobState::cancel() {
    if (scheduler_->process.is_forked()) {
        return;
    }
    {
        const std::scoped_lock lock(mutex_);
        // A cancel of an earlier job may have ended this one already.
        if (!cancel_requested_.exchange(true) && ended_as_asked()) {
            scheduler_->host->failures().record_cancel(*failure_);
        }
    }
    stop();
}

void JobState::stop() const {
    if (canceller_) {
        canceller_();
    } else if (const std::shared_ptr<runtime::Engine> engine = scheduler_->live_engine()) {
        engine->transact([&](runtime::Core& core) {
            engine->intake.drain(core.jobs);
            core.jobs.cancel(id_);
        });
    }
}

JobStatus JobState::status() const {
    if (!ended_) {
        return running_ ? JobStatus::running : JobStatus::queued;
    }
    if (!failure_) {
        return JobStatus::done;
    }
    return failure_->loss()->is_cancel ? JobStatus::cancelled : JobStatus::failed;
}

Report JobState::report() const {
    Report report;
    report.devices.resize(scheduler_->devices.size());
    const std::scoped_lock lock(mutex_);
    for (const auto& [device, total] : tallies_) {
        (plan::index(device) < report.devices.size() ? report.devices[plan::index(device)]
                                                     : report.host) = total;
    }
    report.host.name = runtime::host_name;
    report.note = fallback_ ? *fallback_ : "";
    for (std::size_t i = 0; i < report.devices.size(); ++i) {
        DeviceReport& entry = report.devices[i];
        entry.name = scheduler_->devices[i].name;
        if (entry.note.empty() && entry.chunks == 0 && notes_) {
            const std::scoped_lock notes_lock(notes_->mutex);
            entry.note = notes_->notes[plan::DeviceId{i}];
        }
    }
    return report;
}

} // namespace detail

detail::JobState& Job::state() const {
    if (!state_) {
        throw Error(errc::invalid_argument,
                    "this Job is empty; get one from submit or parallel_for");
    }
    return *state_;
}

void Job::wait() const {
    state().wait();
}

bool Job::wait_for(std::chrono::duration<double> timeout) const {
    return state().wait_for(timeout.count());
}

void Job::cancel() const {
    state().cancel();
}

JobStatus Job::status() const {
    return state().status();
}

double Job::progress() const {
    return state().progress();
}

Report Job::report() const {
    return support::api_call([&] { return state().report(); });
}

cl_event Job::event(ContextHandle context) const {
    return support::api_call([&] {
        const std::shared_ptr<runtime::Engine> engine = state().scheduler().live_engine();
        if (!engine) {
            throw Error(errc::invalid_argument,
                        "the job's scheduler has gone, so it has ended and needs no event");
        }
        return runtime::event_for(*engine, state(), context.get());
    });
}

void Job::attach(std::function<void(const Job&)> handler) const {
    state().on_done(std::move(handler));
}

} // namespace clsched
