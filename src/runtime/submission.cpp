#include "runtime/submission.hpp"

#include "device/driver/quirks.hpp"
#include "device/driver/selection.hpp"
#include "inference/explanation.hpp"
#include "inference/resolution.hpp"
#include "support/clock.hpp"
#include "work/access.hpp"
#include "work/footprints.hpp"
#include "work/geometry.hpp"
#include "work/sharing.hpp"
#include "work/slicing.hpp"
#include "work/tuning_for_devices.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

void refuse_foreign_buffers(work::Steps steps, const SchedulerState& scheduler) {
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, work::ArgumentIndex where) {
        if (array.object != nullptr &&
            static_cast<const detail::BufferState*>(array.object)->scheduler.get() != &scheduler) {
            throw Error(errc::invalid_argument,
                        fmt::format("{}, argument {}: the Buffer belongs to another scheduler; "
                                    "copy it with scheduler.buffer(x.read())",
                                    steps[where.step].kernel->name, where.argument + 1));
        }
    });
}

/// Puts in what depends on the scheduler: its devices' build options, and Buffers for buffer
/// objects.
void specialise(Engine& engine, std::span<detail::Step> steps) {
    for (detail::Step& step : steps) {
        if (const auto& tuning = step.kernel->source->tuning) {
            step.kernel = std::make_shared<detail::KernelName>(detail::KernelName{
                tuning->source_for(engine.scheduler->devices), step.kernel->name});
        }
        for (detail::Argument& argument : step.arguments) {
            if (auto* array = std::get_if<detail::ArrayArgument>(&argument);
                array != nullptr && array->is_foreign) {
                engine.adoptions.adopt(engine, *array);
            }
        }
    }
    refuse_foreign_buffers(steps, *engine.scheduler);
}

/// Starts the threads that the arguments will need, and marks the Buffers that they write.
void prepare_arguments(work::Steps steps, const SchedulerState& scheduler) {
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, auto /*where*/) {
        if (work::is_merged(array.mode)) {
            scheduler.host->prepare(Host::Role::reduction);
        }
        if (array.object != nullptr && work::writes(array.mode)) {
            array.object->may_have_changed.store(true, std::memory_order_relaxed);
        }
    });
}

class EngineHooks final : public inference::Hooks {
public:
    /// `filter` is null if nothing is to run.
    EngineHooks(Engine& engine, const Filter* filter) : engine_(engine), filter_(filter) {}

    void before_analysing(const detail::Step& step, const Range& range) override {
        if (before_blocking() != nullptr) {
            (*before_blocking())();
        }
        if (filter_ != nullptr && !engine_.configuration->devices.empty()) {
            engine_.transact([&](Core& core) {
                core.admit();
                core.builds.leave(core.jobs.build_ahead({&step, 1}, range, *filter_));
            });
        }
    }

    bool is_worth_splitting(const Range& range, work::Steps steps) override {
        if (filter_ != nullptr && merge_key == 0) {
            has_paid_ = engine_.scheduler->merges.should_split(take_key(range, steps));
        }
        return has_paid_;
    }

    bool is_worth_leaving_home(const Range& range, work::Steps steps) {
        has_paid_ = engine_.scheduler->merges.should_leave_home(take_key(range, steps),
                                                                work::items_of(range));
        return has_paid_;
    }

    bool has_writer(const region::Region& memory) override {
        if (follows_events) {
            return true;
        }
        engine_.transact([&](Core& core) { engine_.intake.drain(core.jobs); });
        return engine_.locked([&](Core& core) { return core.graph.has_writer(memory); });
    }

    /// The application's commands may be writing any of the job's memory.
    bool follows_events = false;
    /// Zero unless the `MergeHistory` has been asked.
    std::size_t merge_key = 0;
    plan::Seconds asked_at = 0;

private:
    std::size_t take_key(const Range& range, work::Steps steps) {
        merge_key = MergeHistory::key_of(range, steps);
        asked_at = support::now();
        return merge_key;
    }

    Engine& engine_;
    const Filter* filter_;
    bool has_paid_ = true;
};

/// Chooses the axis, and gives each array the mode and the slices that it will run with.
inference::Resolution resolve(Engine& engine, EngineHooks& hooks, Range& range, Task& task,
                              bool split) {
    std::vector<detail::Step>& steps = detail::Access::steps(task);
    if (split) {
        work::choose_split_axis(range, steps);
    }
    return {engine.analyses, hooks, range, steps, split};
}

void check_steps(work::Steps steps, bool split) {
    if (steps.empty()) {
        throw Error(errc::invalid_argument, "the Task has been moved from; make a new one");
    }
    if (split &&
        std::ranges::any_of(steps, [](const auto& step) { return step.range != nullptr; })) {
        throw Error(errc::invalid_argument,
                    "parallel_for splits one range for all steps, but a step has its own from "
                    ".over(); use submit, or a job for each range");
    }
}

/// Whether a `parallel_for` with a shared array is to be split.
bool weigh_merging(Engine& engine, EngineHooks& hooks, const Range& range, work::Steps steps) {
    using enum work::Sharing;
    const Configuration& configuration = *engine.configuration;
    const work::Sharing sharing = work::sharing_of(range, steps, configuration.limits);
    if (sharing == must_stay_whole || sharing == must_split || configuration.options.check) {
        return sharing != must_stay_whole;
    }
    if (configuration.devices.size() == 1 &&
        (sharing != sparse || device::quirks::runs_on_host_cores(configuration.devices.front()))) {
        return false;
    }
    return hooks.is_worth_splitting(range, steps);
}

/// Merged results reach a Buffer on the host.
bool merges_adopted(work::Steps steps) {
    bool any = false;
    work::for_each_array(steps, [&](const detail::ArrayArgument& array, auto /*where*/) {
        any |= adopted_buffer_of(array) != nullptr && work::is_merged(array.mode);
    });
    return any;
}

/// A job over adopted Buffers stays on their device unless splitting has paid, and then needs no
/// copy. True if `devices` leaves it no other.
bool place_at_home(Engine& engine, EngineHooks& hooks, const Homes& homes, const Range& range,
                   Task& task, bool& split, Filter& devices) {
    if (!homes.device) {
        return false;
    }
    const Configuration& configuration = *engine.configuration;
    const Filter home = configuration[*homes.device].info.index;
    const std::vector<std::size_t> allowed = device::select(configuration.devices, devices.text());
    if (std::ranges::count(allowed, plan::index(*homes.device)) == 0) {
        return false;
    }
    if (split && allowed.size() > 1) {
        if (!homes.is_resident || configuration.options.check ||
            homes.other_bytes > configuration.limits.memory / 2 ||
            hooks.is_worth_leaving_home(range, detail::Access::steps(task))) {
            return false;
        }
        split = false;
    }
    devices = home;
    return true;
}

ForeignObjects foreign_objects_of(Engine& engine, const work::Phases& phases, const Homes& homes,
                                  bool is_home, const JobOptions& options) {
    const Configuration& configuration = *engine.configuration;
    ForeignObjects foreign;
    const device::DeviceProperties* home = nullptr;
    if (homes.has_any) {
        foreign.adopting = {phases.front().steps.data(),
                            phases.back().steps.data() + phases.back().steps.size()};
        foreign.stays_home = is_home;
        home = is_home && homes.device ? &configuration[*homes.device] : nullptr;
    }
    if (!options.after.empty()) {
        foreign.after = take_events(options.after, configuration,
                                    home != nullptr ? home->context.get() : nullptr);
        foreign.awaits_events = !foreign.after.events.empty();
        engine.events.start();
    }
    // The watchdog would count the application's kernels against the device, and the check reads
    // the data before the job runs.
    if (home != nullptr && device::quirks::can_chain_submitted_commands(*home) &&
        foreign.after.are_at_home && homes.is_resident && phases.size() == 1 &&
        configuration.options.hang_timeout.count() == 0 && !configuration.options.check) {
        foreign.chain = nofail::make_shared<device::Chain>();
    }
    return foreign;
}

/// All the work that grows with the task happens here, without the lock. It may narrow `devices`.
Submission prepare_submission(Engine& engine, Range range, Task task, const JobOptions& options,
                              bool split, Filter& devices) {
    specialise(engine, detail::Access::steps(task));
    const Homes homes(detail::Access::steps(task));
    EngineHooks hooks(engine, &devices);
    hooks.follows_events = !options.after.empty();
    const bool is_home = place_at_home(engine, hooks, homes, range, task, split, devices);
    const inference::Resolution resolution = resolve(engine, hooks, range, task, split);
    split = resolution.is_split();
    if (split && work::has_shared(detail::Access::steps(task))) {
        split = weigh_merging(engine, hooks, range, detail::Access::steps(task));
    }
    if (!split) {
        resolution.keep_whole(detail::Access::steps(task));
        work::keep_in_one_piece(task);
    }
    prepare_arguments(detail::Access::steps(task), *engine.scheduler);
    Submission submission;
    submission.footprints = work::footprints_of(range, detail::Access::steps(task));
    if (homes.has_any && (!is_home || merges_adopted(detail::Access::steps(task)))) {
        add_homecomings(detail::Access::steps(task));
    }
    submission.phases = work::divide(task, split && engine.configuration->options.check);
    submission.job = nofail::make_shared<JobRecord>(plan::JobId{engine.next_id()}, engine.scheduler,
                                                    std::move(task));
    JobRecord& job = *submission.job;
    job.kind = split ? JobRecord::Kind::split : JobRecord::Kind::whole;
    job.range = range;
    job.label = options.label;
    job.priority = options.priority;
    job.merge_key = hooks.merge_key;
    job.foreign = foreign_objects_of(engine, submission.phases, homes, is_home, options);
    if (std::shared_ptr<const std::string> note = resolution.fallback()) {
        if (engine.scheduler->recorder) {
            engine.scheduler->recorder->mark(trace::on_host, trace::fallback_mark, *note);
        }
        job.set_fallback(std::move(note));
    }
    job.phase.steps = submission.phases.front().steps;
    job.phase.silent = submission.phases.front().silent;
    submission.bound = engine.plans.try_bind(job.call());
    job.planning = hooks.merge_key != 0 ? support::now() - hooks.asked_at : 0;
    return submission;
}

Job enter_job(Engine& engine, const Range& range, Task task, const JobOptions& options, bool split,
              bool may_be_refused, Caller caller) {
    Filter devices = options.devices;
    Submission submission =
        prepare_submission(engine, range, std::move(task), options, split, devices);
    const std::shared_ptr<JobRecord> job = submission.job;
    // A call that is known already cannot be refused for its devices. Jobs over Buffers take longer
    // to plan than to prepare, and longer still on a core that has yet to fetch their records.
    const bool is_routine = may_be_refused && submission.bound.active &&
                            !submission.bound.active->task.uses_buffers() &&
                            submission.phases.size() == 1 && devices.text().empty() &&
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
                core.jobs.add(submission, devices);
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
    check_steps(detail::Access::steps(task), split);
    if (split && engine.configuration->options.check) {
        engine.scheduler->host->prepare(Host::Role::check);
    }
    return enter_job(engine, range, std::move(task), options, split, true, Caller::submitter);
}

std::function<void()>*& before_blocking() {
    thread_local std::function<void()>* function = nullptr;
    return function;
}

std::string explain(Engine& engine, Range range, Task task) {
    check_steps(detail::Access::steps(task), true);
    specialise(engine, detail::Access::steps(task));
    EngineHooks hooks(engine, nullptr);
    const inference::Resolution resolution = resolve(engine, hooks, range, task, true);
    return inference::explain(resolution, range, detail::Access::steps(task),
                              engine.configuration->limits);
}

Job submit_host_access(Engine& engine, const detail::ArrayArgument& buffer,
                       std::function<void()> code) {
    const Caller caller = code ? Caller::waiter : Caller::library;
    return enter_job(engine, 1,
                     detail::make_task(work::host_access_step({buffer}, std::move(code))), {},
                     false, false, caller);
}

} // namespace clsched::runtime
