// How a job ends, or goes on to its next phase.

#include "device/driver/selection.hpp"
#include "runtime/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace clsched::runtime {

void Engine::cancel(plan::JobId job) {
    transact([&] {
        if (const auto found = entries_.find(job); found != entries_.end()) {
            cancel(found->second);
        }
    });
}

void Engine::cancel_all() {
    std::unique_lock lock(mutex_);
    const auto streams = streams_;
    lock.unlock();
    for (const std::weak_ptr<detail::JobState>& weak : streams) {
        if (const std::shared_ptr<detail::JobState> stream = weak.lock()) {
            stream->stop();
        }
    }
    transact([&] {
        // Listed first, since a job that has not started leaves at once.
        const auto ids = std::views::keys(entries_);
        for (const plan::JobId job : nofail::vector<plan::JobId>(ids.begin(), ids.end())) {
            cancel(entries_.at(job));
        }
    });
}

void Engine::cancel(Entry& entry) {
    if (!entry.stop_reason) {
        entry.cancelled = true;
        stop(entry, error_for(entry, errc::cancelled, [] { return "the job was cancelled"; }));
    }
}

void Engine::stop(Entry& entry, std::exception_ptr reason) {
    if (entry.planned) {
        entry.stop_reason = std::move(reason);
        planner_.jobs().stop(entry.state->id());
    } else {
        end(entry, reason);
    }
}

void Engine::doom(Entry& entry, const std::exception_ptr& error) {
    if (!std::exchange(entry.doomed, true)) {
        entry.cancelled = false;
        stop(entry, error);
    }
}

void Engine::on_ending(const plan::Ending& ending) {
    Entry& entry = entries_.at(ending.job);
    const work::BoundTask& task = entry.active->task;
    const auto fail_after = [&](errc code, const char* why) {
        end(entry, error_for(entry, code, [&] {
                return fmt::format("{}: {}: {}", task.steps.front().signature->title(), why,
                                   entry.last_failure);
            }));
    };
    // A stop that came too late for this phase is in time for the next.
    const bool stopped = ending.outcome == plan::Outcome::stopped ||
                         (ending.outcome == plan::Outcome::done &&
                          (entry.doomed || (entry.stop_reason && !entry.later.empty())));
    entry.cancelled &= stopped;
    entry.cause = stopped ? entry.cause : nullptr;
    switch (stopped ? plan::Outcome::stopped : ending.outcome) {
    case plan::Outcome::done:
        if (entry.later.empty()) {
            end(entry, nullptr);
        } else {
            return_loan(entry);
            leave(*entry.kind);
            const Leg next = entry.later.back();
            entry.later.pop_back();
            start_leg(entry, next);
            effects_->plan_again = true;
        }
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
    case plan::Outcome::input_lost:
        end(entry, error_for(entry, errc::data_lost, [&] {
                return "part of a Buffer that it reads is lost: " + ending.loss->message;
            }));
        break;
    case plan::Outcome::data_lost:
        if (std::ranges::any_of(task.arrays, &work::Array::borrowed)) {
            fail_after(errc::device_failed, "its only device has failed");
        } else {
            fail_after(errc::data_lost, "a device was lost while its results were overwriting the "
                                        "job's memory, so the chunk cannot run again");
        }
        break;
    }
}

std::exception_ptr Engine::no_device_error(const Entry& entry) const try {
    std::optional<errc> code;
    std::string reasons;
    std::string previous;
    bool any_down = false;
    for (const plan::DeviceId device : *entry.devices) {
        if (is_host(device)) {
            continue;
        }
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
        reasons += fmt::format("\n{}: {}", device::describe(properties_[plan::index(device)].info),
                               verdict.reason == previous ? "the same" : verdict.reason);
        previous = verdict.reason;
    }
    // A device that is down might have had the memory, or built the program.
    const bool devices_at_fault = !code || (any_down && *code != errc::invalid_argument);
    const auto& kernel = entry.kind->kernels->front();
    return error_for(entry, devices_at_fault ? errc::device_failed : *code, [&] {
        return kernel.first->source->setup ? "no device can run the library step:" + reasons
                                           : fmt::format("no device can run kernel '{}':{}",
                                                         std::string_view(kernel.second), reasons);
    });
} catch (const std::bad_alloc&) {
    return std::make_exception_ptr(support::host_out_of_memory());
}

void Engine::return_loan(Entry& entry) {
    if (entry.active) {
        entry.active->gate.close();
        const work::BoundTask& task = entry.active->task;
        const bool in_chunks = task.grain < task.indices.size();
        const auto is_kept = [&](const work::Array& array) {
            return array.borrowed || (in_chunks && array.replicated());
        };
        for (const Seat& seat :
             std::ranges::any_of(task.arrays, is_kept) ? std::span(seats_) : std::span<Seat>()) {
            if (seat.worker) {
                seat.worker->forget(entry.active->id);
            }
        }
        effects_->garbage.push_back(std::move(entry.active));
    }
}

void Engine::end(Entry& entry, const std::exception_ptr& error) {
    const plan::JobId id = entry.state->id();
    return_loan(entry);
    std::shared_ptr<Failure> failure;
    if (error) {
        failure = nofail::make_shared<Failure>(error, entry.cause, entry.cancelled);
        entry.state->list_owners(*failure->loss());
        // A cancel is something that the application already knows of.
        if (!entry.cancelled && !entry.internal) {
            host_->failures().record(failure);
        }
    }
    task_graph_.end(id, failure ? failure->loss() : nullptr);
    entry.state->end(std::move(failure));
    leave(*entry.kind);
    for (const Leg& leg : entry.later) {
        leave(*leg.kind);
    }
    effects_->ended.push_back(std::move(entry.state));
    entries_.erase(id);
}

plan::LossPtr Engine::find_loss(const region::Region& region) {
    const std::scoped_lock lock(mutex_);
    return task_graph_.losses().find(region);
}

void Engine::forget_losses(const region::Region& region) {
    const std::scoped_lock lock(mutex_);
    task_graph_.losses().overwrite(region);
}

} // namespace clsched::runtime
