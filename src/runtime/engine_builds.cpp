// Which programs are built where, and the jobs that wait for that.

#include "runtime/engine.hpp"

#include <algorithm>

namespace clsched::runtime {

void Engine::request_builds(Kind& kind, const plan::DeviceSet& devices) {
    if (std::exchange(kind.requested_for, &devices) == &devices) {
        return;
    }
    for (const plan::DeviceId device : devices) {
        if (!is_host(device)) {
            request_builds(kind, device);
        }
    }
}

void Engine::request_builds(Kind& kind, plan::DeviceId device) {
    // A device that is not up asks for its builds when it comes back.
    const Seat& seat = seats_[device];
    if (!seat.worker || !seat.reason.empty()) {
        return;
    }
    for (const auto& [program, name] : *kind.kernels) {
        if (!std::exchange(program->devices[device].requested, true)) {
            seat.worker->build(program->id, program->source, program->variant);
        }
    }
    update(kind, device);
}

void Engine::on_build(plan::DeviceId device, work::ProgramId program,
                      ProgramRecord::OnDevice result) {
    ProgramRecord* record = catalog_.find(program);
    if (record == nullptr) {
        return;
    }
    any_build_may_pass_ |= result.may_pass;
    record->devices[device] = std::move(result);
    for (Kind* kind : record->kinds) {
        update(*kind, device);
    }
    resume_unbound();
}

/// Passes on what has become of the kind's builds on one device.
void Engine::update(Kind& kind, plan::DeviceId device) {
    Verdict verdict = verdict_on(kind, device);
    planner_.costs().set_build(kind.id, device, verdict.build);
    if (verdict.build == plan::Build::ready && kind.targets.empty()) {
        for (const auto& [program, name] : *kind.kernels) {
            // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the verdict has checked it.
            kind.targets.push_back(
                {program->id,
                 program->devices[device].kernels->find(std::string_view(name))->second});
        }
    }
    const std::string& retired = seats_[device].reason;
    const std::scoped_lock lock(kind.notes->mutex);
    kind.notes->notes[device] = retired.empty()
                                    ? std::move(verdict.reason)
                                    : nofail::text([&] { return "it is retired: " + retired; });
}

/// Forgets the builds of the kind's programs that failed only because the host was short.
void Engine::retry_builds(Kind& kind) {
    for (const auto& [program, name] : *kind.kernels) {
        for (std::size_t i = 0; i < seats_.size(); ++i) {
            const plan::DeviceId device{i};
            if (program->devices[device].may_pass) {
                program->devices[device] = {};
                for (Kind* other : program->kinds) {
                    other->requested_for = nullptr;
                    update(*other, device);
                }
                request_builds(kind, device);
            }
        }
    }
}

/// Binds the jobs whose kernels are now known, and ends those whose kernels never will be.
void Engine::resume_unbound() {
    // Collected first, because a job's end may drop a kind from the catalog.
    nofail::vector<plan::JobId> jobs;
    for (auto& [key, kind] : catalog_.kinds()) {
        jobs.insert(jobs.end(), kind.unbound.begin(), kind.unbound.end());
        kind.unbound.clear();
    }
    std::ranges::sort(jobs);
    for (const plan::JobId job : jobs) {
        if (const auto found = entries_.find(job); found != entries_.end()) {
            bind_when_known(found->second);
        }
    }
}

void Engine::bind_when_known(Entry& entry) {
    // A kernel that does not build is a mistake, which its twin should not hide.
    const auto has_failed = [&](plan::DeviceId device) {
        return verdict_on(*entry.kind, device).build == plan::Build::failed;
    };
    if (!entry.kind->targets.empty()) {
        bind(entry);
    } else if (!planner_.costs().is_hopeless(entry.kind->id, *entry.choice->devices)) {
        // Even a job with twins waits, so that its arguments are checked against its kernels.
        entry.kind->unbound.push_back(entry.state->id());
    } else if (entry.devices != entry.choice->devices &&
               std::ranges::none_of(*entry.choice->devices, has_failed)) {
        entry.devices = host_only_.with_host;
        bind(entry);
    } else {
        end(entry, no_device_error(entry));
    }
}

void Engine::leave(Kind& kind) {
    Catalog::Dropped dropped = catalog_.leave(kind);
    for (const plan::SequenceId id : dropped.kinds) {
        planner_.costs().forget(id);
    }
    for (auto& [program, source] : dropped.programs) {
        if (source->setup) {
            // It holds the application's functions.
            host_->post(Host::Role::handler, [last = std::move(source)] {});
        }
        for (const Seat& seat : seats_) {
            if (seat.worker) {
                seat.worker->forget(program);
            }
        }
    }
}

} // namespace clsched::runtime
