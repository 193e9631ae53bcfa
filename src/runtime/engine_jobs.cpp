// A job's way from its submission to the planner.

#include "device/driver/pinned.hpp"
#include "device/driver/selection.hpp"
#include "runtime/buffer_state.hpp"
#include "runtime/engine.hpp"
#include "runtime/settings.hpp"
#include "support/text.hpp"
#include "support/weak_list.hpp"
#include "work/access.hpp"
#include "work/footprints.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

using detail::Access;

/// Refuses other schedulers' buffers, and starts the threads that the arguments will need.
void prepare_arguments(const Task& task, const SchedulerState& home) {
    for (const detail::Step& step : Access::steps(task)) {
        for (const detail::Argument& argument : step.arguments) {
            const auto* array = std::get_if<detail::ArrayArgument>(&argument);
            if (array != nullptr && array->object != nullptr &&
                static_cast<const detail::BufferState*>(array->object)->scheduler.get() != &home) {
                throw Error(errc::invalid_argument,
                            fmt::format("{}, argument {}: the Buffer belongs to another scheduler; "
                                        "copy it with scheduler.buffer(x.read())",
                                        step.kernel->name, &argument - step.arguments.data() + 1));
            }
            if (array != nullptr && array->reducer) {
                home.host->prepare(Host::Role::reduction);
            }
        }
    }
}

} // namespace

Job Engine::submit(const Range& range, Task task, const JobOptions& options, bool split) {
    if (Access::steps(task).empty()) {
        throw Error(errc::invalid_argument, "the Task has been moved from; make a new one");
    }
    if (split && std::ranges::any_of(Access::steps(task), [](const detail::Step& step) {
            return step.range != nullptr;
        })) {
        throw Error(errc::invalid_argument,
                    "parallel_for splits one range for all steps, but a step has its own from "
                    ".over(); use submit, or a job for each range");
    }
    if (split && options_.check) {
        host_->prepare(Host::Role::check);
    }
    return submit(std::move(task), options, {range, split});
}

Job Engine::submit(Task task, const JobOptions& options, const Submission& how) {
    prepare_arguments(task, *home_);
    const region::Footprints uses = work::footprints_of(how.range, Access::steps(task));
    const work::Phases phases = work::divide(task, how.split && options_.check);
    const auto state =
        std::make_shared<detail::JobState>(plan::JobId{++job_count_}, home_, std::move(task));
    deliveries_.enter();
    try {
        transact([&] { enter(state, phases, {uses.data(), uses.size()}, options, how); });
    } catch (...) {
        take_deliveries();
        throw;
    }
    take_deliveries();
    host_->note_submission(state);
    return Access::job(state);
}

void Engine::refuse_if_ending() const {
    if (ending_) {
        throw Error(errc::invalid_argument, "the Scheduler is being destroyed and takes no more "
                                            "work; call wait_all first, or keep it for longer");
    }
}

void Engine::admit_stream(const std::shared_ptr<detail::JobState>& stream) {
    const std::scoped_lock lock(mutex_);
    refuse_if_ending();
    support::append_weak(streams_, stream);
    host_->begin();
}

void Engine::enter(const std::shared_ptr<detail::JobState>& state, const work::Phases& phases,
                   std::span<const region::Footprint> uses, const JobOptions& options,
                   const Submission& how) {
    if (!how.is_visit) {
        refuse_if_ending();
        reserve_memory(entries_.size());
    }
    const plan::JobId id = state->id();
    const Range& range = how.range;
    const Choice& choice = choice_for(options.devices);
    for (const work::Phase& phase : phases) {
        const plan::DeviceSet* devices =
            phase.place == work::Phase::Place::device ? choice.devices : choice.with_host;
        if (devices->empty() && phase.place != work::Phase::Place::host) {
            throw Error(
                errc::no_device,
                fmt::format("{} has no twin for the host, and {}", phase.steps.front().kernel->name,
                            properties_.empty() ? why_no_devices_
                                                : device::explain_no_match(
                                                      properties_, {}, options.devices.text())));
        }
    }
    std::string label = options.label;

    // Nothing has changed so far, and nothing throws from here on.
    Entry& entry = entries_[id];
    entry.state = state;
    entry.range = range;
    entry.split = how.split;
    entry.label = std::move(label);
    entry.priority = options.priority;
    entry.phases = phases.size();
    const Leg first = prepare(phases.front(), range, choice);
    for (std::size_t i = phases.size() - 1; i > 0; --i) {
        entry.later.push_back(prepare(phases[i], range, choice));
    }
    const Leg& on_devices =
        first.choice == &host_only_ && phases.size() > 1 ? entry.later.back() : first;
    state->set_notes(on_devices.kind->notes);
    host_->begin();

    task_graph_.add(id, uses, options.priority);
    start_leg(entry, first);
}

/// Asks for the phase's builds, so that those of later phases are ready when their turn comes.
Engine::Leg Engine::prepare(const work::Phase& phase, const Range& range, const Choice& choice) {
    using Place = work::Phase::Place;
    bool is_new = false;
    Leg leg{phase.steps, phase.place == Place::host ? &host_only_ : &choice, nullptr,
            &catalog_.enter(phase.steps, range, is_new), phase.silent};
    leg.devices = phase.place == Place::device ? leg.choice->devices : leg.choice->with_host;
    for (std::size_t i = 0; is_new && i < seats_.size(); ++i) {
        update(*leg.kind, plan::DeviceId{i});
    }
    if (any_build_may_pass_) {
        retry_builds(*leg.kind);
    }
    if (planner_.costs().is_hopeless(leg.kind->id, *leg.choice->devices)) {
        hurry_trials(*leg.choice->devices);
    }
    request_builds(*leg.kind, *leg.choice->devices);
    return leg;
}

void Engine::start_leg(Entry& entry, const Leg& leg) {
    static_cast<Leg&>(entry) = leg;
    entry.planned = false;
    entry.refusals.clear();
    entry.needs_check = entry.split && options_.check;
    bind_when_known(entry);
}

const Engine::Choice& Engine::choice_for(const Filter& filter) {
    if (const auto known = filters_.find(filter.text()); known != filters_.end()) {
        return known->second;
    }
    plan::DeviceSet devices;
    for (const std::size_t position : device::select(properties_, filter.text())) {
        devices.push_back(plan::DeviceId{position});
    }
    plan::DeviceSet with_host = devices;
    if (device::selects_host(properties_, options_.devices.text()) &&
        device::selects_host(properties_, filter.text())) {
        with_host.insert(with_host.end(), host_only_.with_host->begin(),
                         host_only_.with_host->end());
    }
    if (with_host.empty()) {
        throw Error(errc::no_device, "among this scheduler's devices, " +
                                         device::explain_no_match(properties_, {}, filter.text()));
    }
    return filters_[filter.text()] = Choice{planner_.costs().intern(std::move(devices)),
                                            planner_.costs().intern(std::move(with_host))};
}

void Engine::bind(Entry& entry) {
    try {
        nofail::vector<work::Target> functions;
        for (std::size_t i = 0; entry.kind->targets.empty() && i < entry.steps.size(); ++i) {
            functions.push_back({{}, work::function_signature(entry.steps[i].kernel->name)});
        }
        work::BoundTask task = work::bind(
            entry.silent ? Range{1} : entry.range, entry.steps, entry.split && !entry.silent,
            functions.empty() ? entry.kind->targets : functions, limits_);
        if (home_->recorder) {
            task.label = entry.label;
        }
        claim_program_states(entry);
        // The check needs a kernel to hold to its slices, and one that may run again.
        entry.needs_check &= functions.empty() && !entry.has_state &&
                             !entry.choice->devices->empty() && !task.calls_a_library();
        for (work::Array& array : task.arrays) {
            if (array.host != nullptr && !array.reduction && !array.is_resident() &&
                array.bytes() > work::small_array) {
                const auto block = device::find_pinned(array.host, array.bytes());
                array.pinned = block;
                array.pinned_users = block ? block->users : nullptr;
            }
        }
        // With one device there is nobody to take a failed chunk over, so nothing to protect.
        if (entry.devices->size() == 1) {
            std::size_t alignment = 1;
            for (const detail::Step& step : entry.steps) {
                alignment = std::max(alignment, step.kernel->source->survey.alignment);
            }
            borrow_where_safe(task, properties_[plan::index(entry.devices->front())], options_,
                              alignment);
        }
        entry.active = nofail::make_shared<work::ActiveTask>(std::move(task));
        entry.active->id = work::TaskId{++loan_count_};
    } catch (const Error& error) {
        end(entry, error_for(entry, support::code_of(error), [&] { return error.what(); }));
        return;
    } catch (const std::bad_alloc&) {
        end(entry, std::make_exception_ptr(support::host_out_of_memory()));
        return;
    }
    advance(entry);
}

void Engine::claim_program_states(Entry& entry) {
    entry.has_state = false;
    for (std::size_t i = 0; i < entry.kind->targets.size() && !is_host(entry.devices->front());
         ++i) {
        const work::Target& target = entry.kind->targets[i];
        if (!target.signature->variable.empty()) {
            program_states_.claim(entry.steps[i], target, *entry.devices,
                                  seats_[entry.devices->front()].life);
            entry.has_state = true;
        }
    }
}

void Engine::on_release(const plan::Notice& release) {
    const auto found = entries_.find(release.job);
    if (found == entries_.end()) {
        return;
    }
    Entry& entry = found->second;
    if (release.kind == plan::Notice::Kind::raised) {
        entry.priority = release.priority;
        planner_.jobs().raise_priority(release.job, release.priority);
    } else if (release.loss) {
        entry.cause = entry.doomed ? entry.cause : release.loss;
        doom(entry, error_for(entry, errc::data_lost,
                              [&] { return "it reads " + plan::describe_loss(*release.loss); }));
    } else {
        (release.kind == plan::Notice::Kind::may_go_ahead ? entry.ahead : entry.unblocked) = true;
        advance(entry);
    }
}

void Engine::advance(Entry& entry) {
    if (!entry.active || entry.planned ||
        (!entry.unblocked && (!entry.ahead || entry.phases > 1 || entry.needs_check))) {
        return;
    }
    const work::BoundTask& task = entry.active->task;
    const plan::JobSpec spec{entry.kind->id,
                             entry.devices,
                             task.shape(),
                             entry.priority,
                             static_cast<unsigned>(options_.retries),
                             task.uses_buffers() ? entry.active.get() : nullptr};
    if (!entry.unblocked && (spec.shape.units == 0 || !planner_.placer().would_place(spec))) {
        return;
    }
    if (std::exchange(entry.needs_check, false) && entry.active->task.indices.size() > 0) {
        start_check(entry);
        return;
    }
    entry.planned = true;
    planner_.enqueue(entry.state->id(), spec);
}

} // namespace clsched::runtime
