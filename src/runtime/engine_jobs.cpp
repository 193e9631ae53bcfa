// A job's way from its submission to the planner.

#include "device/pinned.hpp"
#include "device/selection.hpp"
#include "runtime/engine.hpp"
#include "runtime/settings.hpp"
#include "runtime/store.hpp"
#include "support/text.hpp"
#include "work/access.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

using detail::Access;

void check_buffers(const Task& task, const Home& home) {
    for (const detail::Step& step : Access::steps(task)) {
        for (const detail::Argument& argument : step.arguments) {
            const auto* array = std::get_if<detail::ArrayArgument>(&argument);
            if (array != nullptr && array->store != nullptr && array->store->home.get() != &home) {
                throw Error(errc::invalid_argument,
                            fmt::format("{}, argument {}: the Buffer belongs to another scheduler; "
                                        "copy it with scheduler.buffer(x.read())",
                                        step.kernel->name, &argument - step.arguments.data() + 1));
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
    check_buffers(task, *home_);
    const plan::MemoryUses uses = work::memory_uses(range, task);
    const work::Phases phases = work::divide(task, split && options_.check);
    const auto state =
        std::make_shared<detail::JobState>(plan::JobId{++job_count_}, home_, std::move(task));

    deliveries_.enter();
    try {
        transact([&] { enter(state, range, phases, {uses.data(), uses.size()}, options, split); });
    } catch (...) {
        take_deliveries();
        throw;
    }
    take_deliveries();
    host_->note_submission(state);
    return Access::job(state);
}

void Engine::enter(const std::shared_ptr<detail::JobState>& state, const Range& range,
                   const work::Phases& phases, std::span<const plan::MemoryUse> uses,
                   const JobOptions& options, bool split) {
    const plan::JobId id = state->id();
    const Choice& choice = choice_for(options.devices);
    for (const work::Phase& phase : phases) {
        const plan::DeviceSet* devices =
            phase.place == work::Phase::Place::device ? choice.devices : choice.with_host;
        if (devices->empty() && phase.place != work::Phase::Place::host) {
            throw Error(
                errc::no_device,
                fmt::format("{} has no twin for the host, and {}", phase.steps.front().kernel->name,
                            facts_.empty()
                                ? why_no_devices_
                                : device::explain_no_match(facts_, {}, options.devices.text())));
        }
    }
    Entry& entry = entries_[id];
    entry.state = state;
    entry.range = range;
    entry.split = split;
    entry.label = options.label;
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
    for (const plan::JobId origin : dependencies_.sweep()) {
        causes_.erase(origin);
    }
    dependencies_.add(id, uses, releases_);
    for (const plan::JobId earlier : dependencies_.prioritise(id, options.priority)) {
        entries_.at(earlier).priority = options.priority;
        planner_.raise_priority(earlier, options.priority);
    }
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
    if (planner_.hopeless(leg.kind->id, *leg.choice->devices)) {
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
    for (const std::size_t position : device::select(facts_, filter.text())) {
        devices.push_back(plan::DeviceId{position});
    }
    plan::DeviceSet with_host = devices;
    if (device::selects_host(options_.devices.text()) && device::selects_host(filter.text())) {
        with_host.insert(with_host.end(), host_only_.with_host->begin(),
                         host_only_.with_host->end());
    }
    if (with_host.empty()) {
        throw Error(errc::no_device, "among this scheduler's devices, " +
                                         device::explain_no_match(facts_, {}, filter.text()));
    }
    return filters_[filter.text()] = {planner_.intern(std::move(devices)),
                                      planner_.intern(std::move(with_host))};
}

void Engine::bind(Entry& entry) {
    try {
        std::vector<work::Target> functions;
        for (std::size_t i = 0; entry.kind->targets.empty() && i < entry.steps.size(); ++i) {
            functions.push_back({{}, work::function_signature(entry.steps[i].kernel->name)});
        }
        work::Work work = work::bind(entry.silent ? Range{1} : entry.range, entry.steps,
                                     entry.split && !entry.silent,
                                     functions.empty() ? entry.kind->targets : functions, limits_,
                                     [](const detail::Store& store) { return store.id; });
        if (home_->recorder) {
            work.label = entry.label;
        }
        // The check needs a kernel to hold to its slices.
        entry.needs_check &=
            functions.empty() && !entry.choice->devices->empty() && !work.calls_a_library();
        for (work::Array& array : work.arrays) {
            if (array.host != nullptr && !array.reduction && !array.buffer &&
                array.bytes > work::small_array) {
                array.pinned = device::find_pinned(array.host, array.bytes);
            }
        }
        // With one device there is nobody to take a failed chunk over, so nothing to protect.
        if (entry.devices->size() == 1) {
            std::size_t alignment = 1;
            for (const detail::Step& step : entry.steps) {
                alignment = std::max(alignment, step.kernel->source->alignment);
            }
            borrow_where_safe(work, facts_[plan::index(entry.devices->front())], options_,
                              alignment);
        }
        entry.loan = std::make_shared<work::Loan>(work::LoanId{++loan_count_}, std::move(work));
    } catch (const Error& error) {
        fail(entry, static_cast<errc>(error.code().value()), error.what());
        return;
    } catch (const std::bad_alloc&) {
        fail(entry, errc::out_of_memory, "the host has no memory left to prepare the job");
        return;
    }
    advance(entry);
}

void Engine::on_release(const plan::Release& release) {
    const auto found = entries_.find(release.job);
    if (found == entries_.end()) {
        return;
    }
    Entry& entry = found->second;
    if (release.lost_by) {
        const auto cause = causes_.find(*release.lost_by);
        entry.lost_input = true;
        doom(entry,
             error_for(
                 entry, errc::data_lost,
                 "it reads memory that an earlier job was to write, and that job did not finish: " +
                     (cause == causes_.end() ? "it failed" : message_of(cause->second))));
    } else {
        (release.ahead ? entry.ahead : entry.unblocked) = true;
        advance(entry);
    }
}

void Engine::advance(Entry& entry) {
    if (!entry.loan || entry.planned ||
        (!entry.unblocked && (!entry.ahead || entry.phases > 1 || entry.needs_check))) {
        return;
    }
    const work::Work& work = entry.loan->work;
    const plan::JobSpec spec{entry.kind->id,
                             entry.devices,
                             work.shape(),
                             entry.priority,
                             static_cast<unsigned>(options_.retries),
                             work.uses_buffers() ? entry.loan.get() : nullptr};
    if (!entry.unblocked && (spec.shape.units == 0 || !planner_.would_place(spec))) {
        return;
    }
    if (std::exchange(entry.needs_check, false) && entry.loan->work.indices.size() > 0) {
        start_check(entry);
        return;
    }
    entry.planned = true;
    planner_.enqueue(entry.state->id(), spec);
}

} // namespace clsched::runtime
