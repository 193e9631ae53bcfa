#include "runtime/catalog.hpp"

#include "work/access.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

bool same_program(const work::Source& a, const work::Source& b) {
    return &a == &b ||
           (a.interchangeable && a.files == b.files && a.options == b.options && a.name == b.name);
}

std::string no_such_kernel(const ProgramRecord& program, std::string_view name,
                           const work::Signatures& kernels) {
    std::string names;
    for (const auto& [other, signature] : kernels) {
        names += (names.empty() ? "" : ", ") + other;
    }
    return fmt::format("{} has no kernel '{}'; {}", program.source->name, name,
                       names.empty() ? "it has no kernels at all" : "its kernels are " + names);
}

} // namespace

Verdict verdict_on(const Kind& kind, plan::DeviceId device) {
    Verdict verdict;
    verdict.build = plan::Build::ready;
    const auto failed = [](errc code, const auto& reason) {
        return Verdict{plan::Build::failed, code, nofail::text(reason)};
    };
    for (const auto& kernel : *kind.kernels) {
        const ProgramRecord& program = *kernel.first;
        const std::string_view name = kernel.second;
        const ProgramRecord::OnDevice& state = program.devices[device];
        if (state.may_pass) {
            return failed(errc::out_of_memory, *state.log);
        }
        if (state.log && program.source->setup) {
            return failed(errc::build_failed,
                          [&] { return "a library step's setup threw: " + *state.log; });
        }
        if (state.log) {
            return failed(errc::build_failed, [&] {
                return fmt::format("{}, with kernel '{}', does not build:\n{}",
                                   program.source->name, name, *state.log);
            });
        }
        if (!state.kernels) {
            verdict.build = plan::Build::pending;
            verdict.reason = nofail::text(state.requested ? "it is still building" : "");
        } else if (!state.kernels->contains(name)) {
            return failed(errc::invalid_argument,
                          [&] { return no_such_kernel(program, name, *state.kernels); });
        }
    }
    return verdict;
}

ProgramRecord& Catalog::record_for(const std::shared_ptr<const work::Source>& source,
                                   const device::Variant& variant) {
    for (auto [it, end] = programs_.equal_range(source->hash); it != end; ++it) {
        if (it->second.variant == variant && same_program(*it->second.source, *source)) {
            // The next job will probably come from this copy, and then needs no comparison.
            it->second.source = source;
            return it->second;
        }
    }
    ProgramRecord& record = programs_.emplace(source->hash, ProgramRecord{})->second;
    record.id = work::ProgramId{++count_};
    record.source = source;
    record.variant = variant;
    record.devices.resize(devices_);
    return record;
}

Kind& Catalog::enter(work::Steps steps, const Range& range, bool& is_new) {
    Kind::Key key;
    for (const detail::Step& step : steps) {
        const device::Variant variant = device::variant_for(step, range);
        key.emplace_back(&record_for(step.kernel->source, variant),
                         nofail::string(step.kernel->name));
    }
    const auto [entry, inserted] = kinds_.try_emplace(std::move(key));
    Kind& kind = entry->second;
    is_new = inserted;
    if (inserted) {
        kind.id = plan::SequenceId{++count_};
        kind.kernels = &entry->first;
        kind.notes = nofail::make_shared<BuildNotes>();
        kind.notes->notes.resize(devices_);
        for (const auto& [program, name] : entry->first) {
            if (program->kinds.empty() || program->kinds.back() != &kind) {
                program->kinds.push_back(&kind);
            }
        }
    }
    enter(kind);
    return kind;
}

void Catalog::enter(Kind& kind) {
    ++kind.jobs;
    if (kind.idle_place) {
        idle_.erase(*kind.idle_place);
        kind.idle_place.reset();
    }
}

Catalog::Dropped Catalog::leave(Kind& kind) {
    Dropped dropped;
    if (--kind.jobs > 0) {
        return dropped;
    }
    kind.unbound = {};
    kind.idle_place = idle_.insert(idle_.end(), &kind);
    if (idle_.size() > tuning::idle_sequences_kept) {
        Kind* oldest = idle_.front();
        idle_.pop_front();
        dropped.kinds.push_back(oldest->id);
        for (const auto& [program, name] : *oldest->kernels) {
            if (std::erase(program->kinds, oldest) > 0 && program->kinds.empty()) {
                dropped.programs.emplace_back(program->id, program->source);
            }
        }
        kinds_.erase(kinds_.find(*oldest->kernels));
        std::erase_if(programs_, [](const auto& entry) { return entry.second.kinds.empty(); });
    }
    return dropped;
}

ProgramRecord* Catalog::find(work::ProgramId program) {
    const auto found = std::ranges::find_if(
        programs_, [&](const auto& entry) { return entry.second.id == program; });
    return found == programs_.end() ? nullptr : &found->second;
}

void Catalog::forget(plan::DeviceId device) {
    for (auto& [hash, program] : programs_) {
        program.devices[device] = {};
    }
    for (auto& [key, kind] : kinds_) {
        kind.requested_for = nullptr;
    }
}

} // namespace clsched::runtime
