#include "runtime/tables/job_table.hpp"

#include "runtime/foreign/adoption.hpp"
#include "runtime/tables/job_errors.hpp"
#include "support/assert.hpp"
#include "support/clock.hpp"

#include <algorithm>
#include <ranges>

namespace clsched::runtime {

void JobTable::add(Submission& submission, const Filter& filter) {
    const work::Phases& phases = submission.phases;
    const DeviceChoice& choice = choices_.choose(filter, phases);

    JobRecord& job = *submission.job;
    jobs_.emplace(job.id(), submission.job);
    job.phase_count = phases.size();
    // Later phases ask for their builds now, to have them when their turn comes.
    job.phase = enter(phases.front(), job.range, choice);
    for (const work::Phase& phase : phases | std::views::drop(1) | std::views::reverse) {
        job.later.push_back(enter(phase, job.range, choice));
    }
    const bool starts_on_host = job.phase.choice != &choice && !job.later.empty();
    job.set_notes((starts_on_host ? job.later.back() : job.phase).sequence->notes);
    if (!submission.is_counted) {
        scheduler_.host->begin();
    }
    graph_.add(job.id(), {submission.footprints.data(), submission.footprints.size()},
               job.priority);
    bind_when_built(job, std::move(submission.bound));
}

SequenceRecord& JobTable::build_ahead(work::Steps steps, const Range& range, const Filter& filter) {
    return builds_.enter(steps, range, *choices_.choose(filter, {}).devices);
}

void JobTable::add_check(const std::shared_ptr<JobRecord>& job, SequenceRecord& sequence,
                         const plan::DeviceSet& devices) {
    jobs_.emplace(job->id(), job);
    builds_.enter(sequence);
    job->kind = JobRecord::Kind::check;
    job->phase.devices = planner_.costs().intern(devices);
    job->phase.sequence = &sequence;
    job->active->id = work::TaskId{++task_count_};
    job->stage = JobRecord::Stage::bound;
    job->set_notes(sequence.notes);
    scheduler_.host->begin();
    graph_.add(job->id(), {}, 0);
}

JobPhase JobTable::enter(const work::Phase& phase, const Range& range, const DeviceChoice& choice) {
    using Place = work::Phase::Place;
    const DeviceChoice* chosen = phase.place == Place::host ? &choices_.host_only() : &choice;
    if (work::is_homecoming(phase.steps.front())) {
        chosen = &choices_.only(adopted_buffer_of(std::get<detail::ArrayArgument>(
                                                      phase.steps.front().arguments.front()))
                                    ->home_device);
    }
    const DeviceChoice& own = *chosen;
    return {phase.steps, &own, phase.place == Place::device ? own.devices : own.with_host,
            &builds_.enter(phase.steps, range, *own.devices), phase.silent};
}

void JobTable::on_build_news(plan::JobId id) {
    if (JobRecord* job = find(id)) {
        CLSCHED_ASSERT(job->stage == JobRecord::Stage::building);
        --building_;
        bind_when_built(*job);
    }
}

void JobTable::bind_when_built(JobRecord& job, BoundCall guess) {
    JobPhase& phase = job.phase;
    SequenceRecord& sequence = *phase.sequence;
    const plan::DeviceSet& devices = *phase.choice->devices;
    job.stage = JobRecord::Stage::binding;
    if (!sequence.kernels) {
        // Even a job with twins waits, so that its arguments are checked against its kernels.
        if (!planner_.costs().is_hopeless(sequence.id, devices)) {
            job.stage = JobRecord::Stage::building;
            ++building_;
            sequence.waiting.push_back(job.id());
            return;
        }
        // A kernel that does not build is a mistake, which its twin should not hide.
        if (phase.devices == &devices || std::ranges::any_of(devices, [&](plan::DeviceId device) {
                return verdict_on(sequence, device).build == plan::Build::failed;
            })) {
            end(job, no_device_error(job, devices_, configuration_));
            return;
        }
        phase.devices = choices_.host_only().with_host;
    }
    const std::shared_ptr<const Kernels>& kernels =
        sequence.kernels ? sequence.kernels : functions_of(sequence);
    if (guess.kernels == kernels) {
        take_bound(job, std::move(guess.active));
    } else {
        effects_.bindings.push_back({&job, kernels});
    }
}

void JobTable::on_bound(PendingBinding& binding) {
    JobRecord& job = *binding.job;
    CLSCHED_ASSERT(job.stage == JobRecord::Stage::binding);
    if (binding.error && job.stop_kind != JobRecord::Stop::cancelled) {
        job.cause = nullptr;
        end(job, binding.error);
    } else if (job.stop_reason) {
        end(job, job.stop_reason);
    } else {
        take_bound(job, std::move(binding.bound));
    }
}

void JobTable::take_bound(JobRecord& job, std::shared_ptr<work::ActiveTask> active) {
    job.active = std::move(active);
    job.active->id = work::TaskId{++task_count_};
    work::BoundTask& task = job.active->task;
    if (scheduler_.recorder) {
        task.label = nofail::text(job.label);
    }
    task.is_host_access = work::is_host_access(job.phase.steps.front());
    try {
        claim_variables(job);
    } catch (const std::exception&) {
        end(job, current_error_for(job));
        return;
    }
    const JobPhase& phase = job.phase;
    // With one device there is nobody to take a failed chunk over, so nothing to protect.
    if (phase.devices->size() == 1) {
        borrow_where_safe(task, phase.steps, configuration_[phase.devices->front()],
                          configuration_.options);
        if (!job.foreign.adopting.empty()) {
            mark_at_home(task, phase.steps, phase.devices->front());
        }
    }
    // The check needs a kernel to hold to its slices, and one that may run again.
    const bool needs_check = configuration_.options.check && job.kind == JobRecord::Kind::split &&
                             !configuration_.is_host(phase.devices->front()) &&
                             !job.has_variables && !task.calls_a_library() && !task.indices.empty();
    job.stage = needs_check ? JobRecord::Stage::unchecked : JobRecord::Stage::bound;
    advance(job);
}

void JobTable::claim_variables(JobRecord& job) {
    const JobPhase& phase = job.phase;
    const plan::DeviceId first = phase.devices->front();
    job.has_variables = false;
    for (std::size_t i = 0; i < phase.steps.size() && !configuration_.is_host(first); ++i) {
        const work::Target& target = (*phase.sequence->kernels)[i];
        if (!target.signature->variable.empty()) {
            variables_.claim(phase.steps[i], target, *phase.devices, devices_[first].generation);
            job.has_variables = true;
        }
    }
}

void JobTable::on_notice(const plan::Notice& notice) {
    JobRecord* job = find(notice.job);
    if (job == nullptr) {
        return;
    }
    if (notice.kind == plan::Notice::Kind::raised) {
        job->priority = notice.priority;
        planner_.jobs().raise_priority(notice.job, notice.priority);
    } else if (!notice.loss) {
        job->order = std::max(job->order, notice.kind == plan::Notice::Kind::may_go_ahead
                                              ? JobRecord::Order::may_go_ahead
                                              : JobRecord::Order::unblocked);
        advance(*job);
    } else if (job->stop_kind != JobRecord::Stop::failed) {
        job->cause = notice.loss;
        fail(*job, error_for(*job, errc::data_lost,
                             [&] { return "it reads " + plan::describe_loss(*notice.loss); }));
    }
}

plan::JobSpec JobTable::spec_of(const JobRecord& job) const {
    const work::BoundTask& task = job.active->task;
    return {job.phase.sequence->id,
            job.phase.devices,
            task.shape(),
            job.priority,
            static_cast<unsigned>(configuration_.options.retries),
            task.uses_buffers() ? job.active.get() : nullptr};
}

/// For a job whose last phase is done.
void JobTable::record_merging(const JobRecord& job) {
    const MergeHistory::Run run{job.planned_at, support::now(), job.planning};
    if (job.kind == JobRecord::Kind::whole) {
        scheduler_.merges.record_whole(job.merge_key, run);
    } else {
        scheduler_.merges.record_split(
            job.merge_key, run,
            job.alone + (job.phase.silent ? 0 : planner_.costs().time_alone(spec_of(job))));
    }
}

/// Hands the job to the planner, if nothing holds it back any more.
void JobTable::advance(JobRecord& job) {
    const bool unblocked = job.order == JobRecord::Order::unblocked;
    if (job.stage == JobRecord::Stage::early && unblocked) {
        end(job, nullptr);
        return;
    }
    if (job.foreign.awaits_events && !pass_events_on(job)) {
        return;
    }
    if (job.stage == JobRecord::Stage::unchecked && unblocked) {
        start_check(job);
    }
    if (job.stage != JobRecord::Stage::bound || job.order == JobRecord::Order::blocked ||
        (!unblocked && job.phase_count > 1)) {
        return;
    }
    // Only the home's queue holds a job back behind the events that the jobs before it follow.
    if (!job.foreign.adopting.empty() &&
        ((!unblocked && !job.foreign.stays_home) || !reclaim_adopted(job))) {
        return;
    }
    plan::JobSpec spec = spec_of(job);
    // A batch that could take more jobs would wait for them, while the application waits for this.
    spec.shape.small &= !job.foreign.chain || job.foreign.chain->after.empty();
    if (unblocked || (spec.shape.units > 0 && planner_.placer().would_place(spec))) {
        job.stage = JobRecord::Stage::planned;
        job.foreign.has_reclaimed = true;
        if (job.merge_key != 0 && job.planned_at == 0) {
            job.planned_at = support::now();
        }
        planner_.enqueue(job.id(), spec);
    }
}

/// `plan::never` until it has been measured. Only for a bound job with one device.
plan::Seconds JobTable::time_at_home(const JobRecord& job) {
    const plan::JobSpec spec = spec_of(job);
    const plan::Speed& speed =
        planner_.costs().lane_for(spec).profile->devices[spec.devices->front()].speed;
    return speed.trusted() && spec.shape.units > 0
               ? speed.time_for(static_cast<double>(spec.shape.units) * spec.shape.items_per_unit)
               : plan::never;
}

/// Gives the job's events to its chain, and returns true, or in due time to the event watch.
bool JobTable::pass_events_on(JobRecord& job) {
    ForeignObjects& foreign = job.foreign;
    if (foreign.after.events.empty()) {
        return false;
    }
    // A chained job cannot be timed. So one that has never been goes through the host, as does a
    // long one whose times decide whether it is split.
    const plan::Seconds longest = job.merge_key != 0 ? tuning::longest_chained_job : plan::never;
    if (foreign.chain && foreign.after.are_submitted && job.stage == JobRecord::Stage::bound &&
        job.phase.devices == job.phase.choice->devices && time_at_home(job) < longest) {
        foreign.chain->after = std::exchange(foreign.after.events, {});
        foreign.awaits_events = false;
        job.merge_key = 0;
        return true;
    }
    // Only now, since a loop may have queued thousands of jobs with theirs.
    if (job.order == JobRecord::Order::unblocked) {
        effects_.events.push_back({job.weak_from_this(), std::exchange(foreign.after.events, {})});
    }
    return false;
}

std::shared_ptr<device::Chain> JobTable::chain_of(plan::JobId id, cl_context context) {
    const JobRecord* job = find(id);
    if (job == nullptr || !job->foreign.chain || job->stop_reason ||
        configuration_[job->phase.choice->devices->front()].context.get() != context) {
        return nullptr;
    }
    if (job->foreign.chain->has_end || job->stage < JobRecord::Stage::bound) {
        return job->foreign.chain;
    }
    const plan::Seconds time = time_at_home(*job);
    return time == plan::never || time < tuning::longest_chained_job ? job->foreign.chain : nullptr;
}

/// Null unless one of the job's adopted Buffers has lost its buffer object.
std::exception_ptr JobTable::homeless_error(const JobRecord& job) const {
    const detail::BufferState* lost = nullptr;
    work::for_each_array(job.foreign.adopting,
                         [&](const detail::ArrayArgument& array, auto /*where*/) {
                             const detail::BufferState* buffer = adopted_buffer_of(array);
                             if (buffer != nullptr && !buffers_.has_home(*buffer)) {
                                 lost = buffer;
                             }
                         });
    if (lost == nullptr) {
        return nullptr;
    }
    return error_for(job, errc::data_lost, [&] {
        const std::string& reason = devices_[lost->home_device].reason;
        return "an adopted buffer was lost when " + configuration_.describe(lost->home_device) +
               (reason.empty() ? " failed" : " failed (" + reason + ")") +
               "; if its context still works, adopt it again once the device has rejoined";
    });
}

/// False if that has ended the job.
bool JobTable::reclaim_adopted(JobRecord& job) {
    if (const std::exception_ptr error = homeless_error(job)) {
        fail(job, error);
        return false;
    }
    if (!job.foreign.has_reclaimed) {
        work::for_each_array(
            job.foreign.adopting, [&](const detail::ArrayArgument& array, auto /*where*/) {
                if (const detail::BufferState* buffer = adopted_buffer_of(array)) {
                    planner_.data().reclaim(buffer->home_device, work::region_of(array));
                }
            });
    }
    return true;
}

void JobTable::on_events(plan::JobId id, int failure) {
    JobRecord* job = find(id);
    if (job != nullptr && failure != 0) {
        fail(*job, error_for(*job, errc::data_lost, [&] {
            return "an event that it was to follow has failed, with " + device::error_name(failure);
        }));
    } else if (job != nullptr) {
        job->foreign.awaits_events = false;
        advance(*job);
    }
}

void JobTable::start_check(JobRecord& job) {
    job.stage = JobRecord::Stage::checking;
    builds_.enter(*job.phase.sequence);
    PendingCheck check{job.id(), job.active, {}, job.phase.sequence, *job.phase.choice->devices};
    work::for_each_array(job.phase.steps, [&](const detail::ArrayArgument& array, auto /*where*/) {
        check.reducers.push_back(array.reducer);
    });
    effects_.checks.push_back(std::move(check));
}

void JobTable::on_checked(plan::JobId id, const std::exception_ptr& error) {
    if (JobRecord* job = find(id); job != nullptr && error) {
        end(*job, error);
    } else if (job != nullptr) {
        job->stage = JobRecord::Stage::bound;
        advance(*job);
    }
}

void JobTable::on_issued(plan::JobId id) {
    // Other phases, and reductions into Buffers, are not in the planner's order.
    if (at(id)->phase_count == 1) {
        graph_.issue(id);
    }
}

bool JobTable::on_ending(const plan::Ending& ending) {
    JobRecord& job = *at(ending.job);
    CLSCHED_ASSERT(job.stage == JobRecord::Stage::planned);
    const bool done = ending.outcome == plan::Outcome::done;
    // A cancel that came too late for this phase is in time for the next.
    if (ending.outcome == plan::Outcome::stopped ||
        (done && job.stop_reason &&
         (job.stop_kind == JobRecord::Stop::failed || !job.later.empty()))) {
        end(job, job.stop_reason);
        return !done;
    }
    job.stop_kind = JobRecord::Stop::none;
    job.cause = nullptr;
    if (!done) {
        end(job, ending.outcome == plan::Outcome::no_device
                     ? no_device_error(job, devices_, configuration_)
                     : fault_error(job, ending));
    } else if (job.active->task.is_host_access && job.order != JobRecord::Order::unblocked) {
        job.stage = JobRecord::Stage::early;
        return false;
    } else if (job.later.empty()) {
        if (job.merge_key != 0) {
            record_merging(job);
        }
        end(job, nullptr);
        return false;
    } else {
        job.alone +=
            job.merge_key != 0 && !job.phase.silent ? planner_.costs().time_alone(spec_of(job)) : 0;
        finish_phase(job);
        job.phase = job.later.back();
        job.later.pop_back();
        bind_when_built(job);
    }
    return true;
}

void JobTable::cancel(plan::JobId id) {
    // Its work is done, and only has to come home.
    if (JobRecord* job = find(id);
        job != nullptr && !job->stop_reason && !work::is_homecoming(job->phase.steps.front())) {
        stop(*job, JobRecord::Stop::cancelled,
             error_for(*job, errc::cancelled, [] { return "the job was cancelled"; }));
    }
}

void JobTable::cancel_all() {
    // The ids are copied, since a job that has not started leaves at once.
    const auto ids = std::views::keys(jobs_);
    for (const plan::JobId id : nofail::vector<plan::JobId>(ids.begin(), ids.end())) {
        cancel(id);
    }
}

void JobTable::fail(JobRecord& job, const std::exception_ptr& error) {
    if (job.stop_kind != JobRecord::Stop::failed) {
        stop(job, JobRecord::Stop::failed, error);
    }
}

void JobTable::fail_jobs_tied_to(plan::DeviceId device) {
    nofail::vector<std::pair<JobRecord*, std::exception_ptr>> jobs;
    for (const auto& [id, job] : jobs_) {
        if (job->has_variables && job->phase.devices->front() == device) {
            jobs.emplace_back(job.get(), error_for(*job, errc::data_lost, [&] {
                                  return "its program's variables were lost with their device: " +
                                         devices_[device].reason;
                              }));
        } else if (std::exception_ptr error = homeless_error(*job)) {
            jobs.emplace_back(job.get(), std::move(error));
        }
    }
    for (const auto& [job, error] : jobs) {
        fail(*job, error);
    }
}

void JobTable::stop(JobRecord& job, JobRecord::Stop kind, const std::exception_ptr& reason) {
    job.stop_kind = kind;
    job.stop_reason = reason;
    if (job.stage == JobRecord::Stage::planned) {
        planner_.jobs().stop(job.id());
    } else if (job.stage != JobRecord::Stage::binding) {
        end(job, reason);
    }
}

/// Shuts all devices out of the job's memory, and lets go of what the phase held.
void JobTable::finish_phase(JobRecord& job) {
    if (job.active) {
        job.active->gate.close();
        const work::BoundTask& task = job.active->task;
        const bool in_chunks = task.grain < task.indices.size();
        if (std::ranges::any_of(task.arrays, [&](const work::Array& array) {
                return array.borrowed || array.is_shared() || (in_chunks && array.replicated());
            })) {
            devices_.forget(job.active->id);
        }
        effects_.garbage.push_back(std::move(job.active));
    }
    job.has_variables = false;
    job.refusals.clear();
    builds_.leave(*job.phase.sequence);
}

void JobTable::end(JobRecord& job, const std::exception_ptr& error) {
    building_ -= job.stage == JobRecord::Stage::building ? 1 : 0;
    finish_phase(job);
    for (const JobPhase& phase : std::exchange(job.later, {})) {
        builds_.leave(*phase.sequence);
    }
    if (job.foreign.chain || !job.foreign.after.events.empty()) {
        effects_.garbage.push_back(
            nofail::make_shared<ForeignObjects>(std::exchange(job.foreign, {})));
    }
    std::shared_ptr<Failure> failure;
    if (error) {
        const bool cancelled = job.stop_kind == JobRecord::Stop::cancelled;
        failure = nofail::make_shared<Failure>(error, std::move(job.cause), cancelled);
        job.list_owners(*failure->loss());
        // A cancel is something that the application already knows of.
        if (!cancelled && job.kind != JobRecord::Kind::check) {
            scheduler_.host->failures().record(failure);
        }
    }
    graph_.end(job.id(), failure ? failure->loss() : nullptr);
    std::shared_ptr<JobRecord> record = std::move(jobs_.extract(job.id()).mapped());
    if (failure && !job.foreign.adopting.empty()) {
        hand_back(std::move(record), std::move(failure));
    } else {
        announce(std::move(record), std::move(failure));
    }
}

/// Returns a failed job's adopted memory to the application. A transfer that outlasted the job
/// would overwrite that memory, or pass off its old contents as current.
void JobTable::hand_back(std::shared_ptr<JobRecord> job, std::shared_ptr<Failure> failure) {
    nofail::set<plan::DataId> adopted;
    work::for_each_array(
        job->foreign.adopting, [&](const detail::ArrayArgument& array, auto /*where*/) {
            const detail::BufferState* buffer = adopted_buffer_of(array);
            if (buffer == nullptr || !buffers_.has_home(*buffer)) {
                return;
            }
            adopted.insert(buffer->id);
            if (work::writes(array.mode)) {
                buffers_.keep_during(failure->loss(), buffer->id);
                // Results that have not come home are void. No job goes ahead of one with phases.
                if (job->foreign.has_reclaimed && job->phase_count > 1) {
                    planner_.data().reclaim(buffer->home_device, work::region_of(array));
                }
            }
        });
    buffers_.after_commands(adopted,
                            [this, job = std::move(job), failure = std::move(failure)]() mutable {
                                announce(std::move(job), std::move(failure));
                            });
}

void JobTable::announce(std::shared_ptr<JobRecord> job, std::shared_ptr<Failure> failure) {
    job->end(std::move(failure));
    effects_.ended.push_back(std::move(job));
}

JobRecord* JobTable::find(plan::JobId id) const {
    const auto found = jobs_.find(id);
    return found == jobs_.end() ? nullptr : found->second.get();
}

const std::shared_ptr<JobRecord>& JobTable::at(plan::JobId id) const {
    CLSCHED_ASSERT(jobs_.contains(id));
    return jobs_.at(id);
}

} // namespace clsched::runtime
