// Runs a job's check, as internal jobs, before the job itself.

#include "runtime/engine.hpp"
#include "work/access.hpp"
#include "work/check.hpp"

#include <algorithm>

namespace clsched::runtime {
namespace {

/// The check calls them, and may outlast a job that is cancelled.
nofail::vector<std::shared_ptr<detail::Reducer>> reducers_of(work::Steps steps) {
    nofail::vector<std::shared_ptr<detail::Reducer>> reducers;
    for (const detail::Step& step : steps) {
        for (const detail::Argument& argument : step.arguments) {
            if (const auto* array = std::get_if<detail::ArrayArgument>(&argument)) {
                reducers.push_back(array->reducer);
            }
        }
    }
    return reducers;
}

} // namespace

void Engine::start_check(Entry& entry) {
    // The check needs the kind even if the job is cancelled meanwhile.
    catalog_.enter(*entry.kind);
    host_->post(Host::Role::check, [self = shared_from_this(), id = entry.state->id(),
                                    active = entry.active, reducers = reducers_of(entry.steps),
                                    kind = entry.kind, devices = *entry.choice->devices]() mutable {
        std::optional<std::pair<errc, std::string>> problem;
        std::exception_ptr thrown;
        try {
            // All on the device that ran the first, since devices may round differently.
            work::check(*active, [&](work::BoundTask task) {
                devices = {self->run_for_check(std::move(task), *kind, devices)};
            });
        } catch (const Error& error) {
            problem = {support::code_of(error), nofail::text(error.what())};
        } catch (const std::bad_alloc&) {
            problem = {errc::out_of_memory,
                       nofail::text("the host has no memory for copies of the job's data")};
        } catch (...) {
            thrown = std::current_exception();
        }
        self->transact([&] {
            const auto found = self->entries_.find(id);
            if (found != self->entries_.end() && (problem || thrown)) {
                Entry& own = found->second;
                self->end(own, thrown ? thrown : error_for(own, problem->first, [&] {
                              return "Options::check: " + problem->second;
                          }));
            } else if (found != self->entries_.end()) {
                self->advance(found->second);
            }
            self->leave(*kind);
        });
    });
}

plan::DeviceId Engine::run_for_check(work::BoundTask task, Kind& kind,
                                     const plan::DeviceSet& devices) {
    const plan::JobId id{++job_count_};
    const auto state =
        nofail::make_shared<detail::JobState>(id, home_, detail::Access::empty_task());
    transact([&] {
        Entry& entry = entries_[id];
        entry.state = state;
        entry.devices = planner_.costs().intern(devices);
        entry.kind = &kind;
        entry.active = nofail::make_shared<work::ActiveTask>(std::move(task));
        entry.active->id = work::TaskId{++loan_count_};
        entry.internal = true;
        catalog_.enter(kind);
        state->set_notes(kind.notes);
        host_->begin();
        task_graph_.add(id, {}, 0);
    });
    state->wait();
    const Report report = state->report();
    const auto ran = std::ranges::max_element(report.devices, {}, &DeviceReport::chunks);
    return plan::DeviceId{static_cast<std::size_t>(ran - report.devices.begin())};
}

} // namespace clsched::runtime
