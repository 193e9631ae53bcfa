#include "runtime/submission.hpp"

#include "support/clock.hpp"
#include "work/access.hpp"
#include "work/footprints.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

/// Refuses other schedulers' Buffers, and starts the threads that the arguments will need.
void prepare_arguments(work::Steps steps, const SchedulerState& scheduler) {
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, work::ArgumentIndex where) {
        if (array.object != nullptr &&
            static_cast<const detail::BufferState*>(array.object)->scheduler.get() != &scheduler) {
            throw Error(errc::invalid_argument,
                        fmt::format("{}, argument {}: the Buffer belongs to another scheduler; "
                                    "copy it with scheduler.buffer(x.read())",
                                    steps[where.step].kernel->name, where.argument + 1));
        }
        if (array.reducer) {
            scheduler.host->prepare(Host::Role::reduction);
        }
    });
}

/// All the work that grows with the task happens here, without the lock.
Submission prepare_submission(Engine& engine, const Range& range, Task task,
                              const JobOptions& options, bool split) {
    prepare_arguments(detail::Access::steps(task), *engine.scheduler);
    Submission submission;
    submission.footprints = work::footprints_of(range, detail::Access::steps(task));
    submission.phases = work::divide(task, split && engine.configuration->options.check);
    submission.job = nofail::make_shared<JobRecord>(plan::JobId{engine.next_id()}, engine.scheduler,
                                                    std::move(task));
    JobRecord& job = *submission.job;
    job.kind = split ? JobRecord::Kind::split : JobRecord::Kind::whole;
    job.range = range;
    job.label = options.label;
    job.priority = options.priority;
    job.phase.steps = submission.phases.front().steps;
    job.phase.silent = submission.phases.front().silent;
    submission.bound = engine.plans.try_bind(job.call());
    return submission;
}

Job enter_job(Engine& engine, const Range& range, Task task, const JobOptions& options, bool split,
              bool may_be_refused, Caller caller) {
    Submission submission = prepare_submission(engine, range, std::move(task), options, split);
    const std::shared_ptr<JobRecord> job = submission.job;
    // A call that is known already cannot be refused for its devices. Jobs over Buffers take longer
    // to plan than to prepare, and longer still on a core that has yet to fetch their records.
    const bool is_routine = may_be_refused && submission.bound.active &&
                            !submission.bound.active->task.uses_buffers() &&
                            submission.phases.size() == 1 && options.devices.text().empty() &&
                            !engine.configuration->devices.empty();
    Host& host = *engine.scheduler->host;
    if (is_routine && engine.intake.is_open()) {
        provide_for(*engine.configuration, host.outstanding());
        if (engine.intake.offer(submission, host)) {
            host.note_submission(job);
            return detail::Access::job(job);
        }
    }
    bool starts_a_burst = false;
    engine.deliveries.enter();
    try {
        engine.transact(
            [&](Core& core) {
                if (may_be_refused) {
                    core.admit();
                }
                engine.intake.drain(core.jobs);
                core.jobs.add(submission, options.devices);
                starts_a_burst = is_routine && core.jobs.size() > 2 &&
                                 support::has_cores_to_spin() &&
                                 engine.intake.note_submission(support::now());
            },
            support::Threads::is_any_current() ? Caller::library : caller);
    } catch (...) {
        engine.accept_deliveries();
        throw;
    }
    engine.accept_deliveries();
    if (starts_a_burst) {
        engine.copiers->post([weak = engine.weak_from_this()] {
            if (const std::shared_ptr<Engine> kept = weak.lock()) {
                kept->serve_burst();
            }
        });
    }
    host.note_submission(job);
    return detail::Access::job(job);
}

} // namespace

Job submit(Engine& engine, const Range& range, Task task, const JobOptions& options, bool split) {
    const work::Steps steps = detail::Access::steps(task);
    if (steps.empty()) {
        throw Error(errc::invalid_argument, "the Task has been moved from; make a new one");
    }
    if (split &&
        std::ranges::any_of(steps, [](const auto& step) { return step.range != nullptr; })) {
        throw Error(errc::invalid_argument,
                    "parallel_for splits one range for all steps, but a step has its own from "
                    ".over(); use submit, or a job for each range");
    }
    if (split && engine.configuration->options.check) {
        engine.scheduler->host->prepare(Host::Role::check);
    }
    return enter_job(engine, range, std::move(task), options, split, true, Caller::submitter);
}

Job submit_host_access(Engine& engine, const detail::ArrayArgument& buffer,
                       std::function<void()> code) {
    const Caller caller = code ? Caller::waiter : Caller::library;
    return enter_job(engine, 1,
                     detail::make_task(work::host_access_step({buffer}, std::move(code))), {},
                     false, false, caller);
}

} // namespace clsched::runtime
