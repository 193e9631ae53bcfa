#include "runtime/submission.hpp"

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
    submission.job = std::make_shared<JobRecord>(plan::JobId{engine.next_id()}, engine.scheduler,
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

void accept_deliveries(Engine& engine) {
    for (const Delivery& delivery : engine.deliveries.leave()) {
        engine.transact([&](Core& core) { core.batches.accept(delivery); });
    }
}

Job enter_job(Engine& engine, const Range& range, Task task, const JobOptions& options, bool split,
              bool may_be_refused) {
    Submission submission = prepare_submission(engine, range, std::move(task), options, split);
    engine.deliveries.enter();
    try {
        engine.transact([&](Core& core) {
            if (may_be_refused) {
                core.admit();
            }
            core.jobs.add(submission, options.devices);
        });

    } catch (...) {
        accept_deliveries(engine);
        throw;
    }
    accept_deliveries(engine);
    engine.scheduler->host->note_submission(submission.job);
    return detail::Access::job(std::move(submission.job));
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
    return enter_job(engine, range, std::move(task), options, split, true);
}

Job submit_host_access(Engine& engine, const detail::ArrayArgument& buffer,
                       std::function<void()> code) {
    return enter_job(engine, 1,
                     detail::make_task(work::host_access_step({buffer}, std::move(code))), {},
                     false, false);
}

} // namespace clsched::runtime
