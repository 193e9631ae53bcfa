// A job's way from its submission to the planner, and its end.

#include "device/pinned.hpp"
#include "device/prelude.hpp"
#include "device/selection.hpp"
#include "runtime/engine.hpp"
#include "runtime/settings.hpp"
#include "work/access.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

using detail::Access;

std::string message_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& exception) {
        return exception.what();
    } catch (...) {
        return "a reduction threw";
    }
}

} // namespace

Job Engine::submit(const Range& range, Task task, const JobOptions& options, bool split) {
    if (Access::steps(task).empty()) {
        throw Error(errc::invalid_argument, "the Task has been moved from; make a new one");
    }
    const plan::MemoryUses uses = work::memory_uses(range, task);
    const std::uint64_t extent = Access::size(range).at(Access::dimensions(range) - 1);
    const plan::JobId id{++job_count_};
    const auto state = std::make_shared<detail::JobState>(id, home_, std::move(task));

    transact([&] {
        const plan::DeviceSet* devices = devices_for(options.devices);
        Entry& entry = entries_[id];
        entry.state = state;
        entry.range = range;
        entry.split = split;
        entry.label = options.label;
        entry.priority = options.priority;
        entry.devices = devices;
        entry.needs_check = split && options_.check;
        bool is_new = false;
        Kind& kind = catalog_.enter(state->task(),
                                    extent < device::least_compiled_extent ? 0 : extent, is_new);
        entry.kind = &kind;
        state->set_notes(kind.notes);
        host_->begin();
        dependencies_.add(id, {uses.data(), uses.size()}, releases_);

        for (std::size_t i = 0; is_new && i < seats_.size(); ++i) {
            update(kind, plan::DeviceId{i});
        }
        if (planner_.hopeless(kind.id, *devices)) {
            hurry_trials(*devices);
        }
        request_builds(kind, *devices);
        bind_when_known(entry);
    });
    return Access::job(state);
}

const plan::DeviceSet* Engine::devices_for(const Filter& filter) {
    if (const auto known = filters_.find(filter.text()); known != filters_.end()) {
        return known->second;
    }
    plan::DeviceSet devices;
    for (const std::size_t position : device::select(facts_, filter.text())) {
        devices.push_back(plan::DeviceId{position});
    }
    if (devices.empty()) {
        throw Error(errc::no_device, "among this scheduler's devices, " +
                                         device::explain_no_match(facts_, {}, filter.text()));
    }
    return filters_[filter.text()] = planner_.intern(std::move(devices));
}

void Engine::bind(Entry& entry) {
    try {
        const Task& task = entry.state->task();
        work::Work work = work::bind(entry.range, task, entry.split, entry.kind->targets, limits_);
        for (work::Array& array : work.arrays) {
            if (array.host != nullptr && !array.reduction && array.bytes > work::small_array) {
                array.pinned = device::find_pinned(array.host, array.bytes);
            }
        }
        // With one device there is nobody to take a failed chunk over, so nothing to protect.
        if (entry.devices->size() == 1) {
            std::size_t alignment = 1;
            for (const detail::Step& step : Access::steps(task)) {
                alignment = std::max(alignment, step.kernel->source->alignment);
            }
            borrow_where_safe(work, facts_[plan::index(entry.devices->front())], options_,
                              alignment);
        }
        entry.loan = std::make_shared<work::Loan>(std::move(work));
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
        fail(entry, errc::data_lost,
             "it reads memory that an earlier job was to write, and that job did not finish: " +
                 (cause == causes_.end() ? "it failed" : message_of(cause->second)));
    } else {
        entry.unblocked = true;
        advance(entry);
    }
}

void Engine::advance(Entry& entry) {
    if (!entry.unblocked || !entry.loan) {
        return;
    }
    if (std::exchange(entry.needs_check, false) && entry.loan->work.indices.size() > 0) {
        start_check(entry);
        return;
    }
    entry.planned = true;
    planner_.enqueue(entry.state->id(), {entry.kind->id, entry.devices, entry.loan->work.shape(),
                                         entry.priority, static_cast<unsigned>(options_.retries)});
}

void Engine::cancel(plan::JobId job) {
    transact([&] {
        if (const auto found = entries_.find(job); found != entries_.end()) {
            Entry& entry = found->second;
            if (!entry.stop_reason) {
                entry.cancelled = true;
                stop(entry, error_for(entry, errc::cancelled, "the job was cancelled"));
            }
        }
    });
}

void Engine::stop(Entry& entry, std::exception_ptr reason) {
    if (entry.planned) {
        entry.stop_reason = std::move(reason);
        planner_.stop(entry.state->id());
    } else {
        end(entry, reason);
    }
}

void Engine::fail(Entry& entry, errc code, const std::string& message) {
    end(entry, error_for(entry, code, message));
}

std::exception_ptr Engine::error_for(const Entry& entry, errc code, const std::string& message) {
    return std::make_exception_ptr(Error(
        code, entry.label.empty() ? message : fmt::format("job '{}': {}", entry.label, message)));
}

void Engine::on_ending(const plan::Ending& ending) {
    Entry& entry = entries_.at(ending.job);
    const work::Work& work = entry.loan->work;
    const auto fail_after = [&](errc code, const char* why) {
        fail(entry, code,
             fmt::format("kernel '{}': {}: {}", work.steps.front().signature->name, why,
                         entry.last_failure));
    };
    entry.cancelled &= ending.outcome == plan::Outcome::stopped;
    switch (ending.outcome) {
    case plan::Outcome::done:
        end(entry, entry.reduction_failed ? entry.stop_reason : nullptr);
        break;
    case plan::Outcome::stopped: end(entry, entry.stop_reason); break;
    case plan::Outcome::no_device: end(entry, no_device_error(entry)); break;
    case plan::Outcome::out_of_retries:
        fail_after(errc::device_failed,
                   "a chunk has failed more often than Options::retries allows");
        break;
    case plan::Outcome::faulty_kernel:
        fail_after(errc::device_failed, "it has brought down two devices, so it is probably at "
                                        "fault itself; look for an access out of bounds, or an "
                                        "endless loop. The second time");
        break;
    case plan::Outcome::data_lost:
        if (std::ranges::any_of(work.arrays, &work::Array::borrowed)) {
            fail_after(errc::device_failed, "its only device has failed");
        } else {
            fail_after(errc::data_lost, "a device was lost while its results were overwriting the "
                                        "job's memory, so the chunk cannot run again");
        }
        break;
    }
}

std::exception_ptr Engine::no_device_error(const Entry& entry) const {
    std::optional<errc> code;
    std::string reasons;
    std::string previous;
    bool any_down = false;
    for (const plan::DeviceId device : *entry.devices) {
        const auto refusal =
            std::ranges::find(entry.refusals, device, &Entry::Refusals::value_type::first);
        Verdict verdict = verdict_on(*entry.kind, device);
        if (refusal != entry.refusals.end()) {
            verdict.reason = refusal->second.reason;
            code = refusal->second.code;
        } else if (verdict.build == plan::Build::failed) {
            code = code.value_or(verdict.code);
        } else {
            verdict.reason = seats_[device].reason;
            any_down = true;
        }
        reasons += fmt::format("\n{}: {}", device::describe(facts_[plan::index(device)].info),
                               verdict.reason == previous ? "the same" : verdict.reason);
        previous = verdict.reason;
    }
    // A device that is down might have had the memory, or built the program.
    const bool devices_at_fault = !code || (any_down && *code != errc::invalid_argument);
    return error_for(entry, devices_at_fault ? errc::device_failed : *code,
                     fmt::format("no device can run kernel '{}':{}",
                                 entry.kind->kernels->front().second, reasons));
}

void Engine::end(Entry& entry, const std::exception_ptr& error) {
    const plan::JobId id = entry.state->id();
    if (entry.loan) {
        entry.loan->gate.close();
        const work::Work& work = entry.loan->work;
        const bool in_chunks = work.grain < work.indices.size();
        const auto is_kept = [&](const work::Array& array) {
            return array.borrowed || (in_chunks && array.replicated());
        };
        for (const Seat& seat :
             std::ranges::any_of(work.arrays, is_kept) ? std::span(seats_) : std::span<Seat>()) {
            if (seat.worker) {
                seat.worker->forget(id);
            }
        }
    }
    std::shared_ptr<Mishap> mishap;
    if (error) {
        mishap = std::make_shared<Mishap>(error);
        // A cancel is something that the application already knows of.
        if (!entry.cancelled && !entry.internal) {
            host_->record(mishap);
        }
        if (!entry.lost_input) {
            causes_.emplace(id, error);
        }
    }
    dependencies_.end(id, !error, releases_);
    entry.state->end(std::move(mishap));
    leave(*entry.kind);
    effects_->ended.push_back(std::move(entry));
    entries_.erase(id);
}

void Engine::forgive(plan::JobId job) {
    decltype(causes_)::node_type cause;
    const std::scoped_lock lock(mutex_);
    if (const std::optional<plan::JobId> origin = dependencies_.forgive(job)) {
        cause = causes_.extract(*origin);
    }
}

} // namespace clsched::runtime
