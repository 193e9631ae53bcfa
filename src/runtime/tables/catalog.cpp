#include "runtime/tables/catalog.hpp"

#include "work/access.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {
namespace {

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

Verdict verdict_on(const SequenceRecord& sequence, plan::DeviceId device) {
    Verdict verdict;
    verdict.build = plan::Build::ready;
    const auto failed = [](errc code, const auto& reason) {
        return Verdict{plan::Build::failed, code, nofail::text(reason)};
    };
    for (const auto& kernel : *sequence.key) {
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

const std::shared_ptr<const Kernels>& functions_of(SequenceRecord& sequence) {
    if (!sequence.functions) {
        const auto functions = nofail::make_shared<Kernels>();
        for (const auto& [program, name] : *sequence.key) {
            functions->push_back({{}, work::function_signature(nofail::text(name))});
        }
        sequence.functions = functions;
    }
    return sequence.functions;
}

ProgramRecord& Catalog::record_for(const std::shared_ptr<const work::Source>& source,
                                   const device::Variant& variant) {
    for (auto [it, end] = by_hash_.equal_range(source->hash); it != end; ++it) {
        ProgramRecord& known = *it->second;
        if (known.variant == variant && work::same_program(*known.source, *source)) {
            // The next job will probably come from this copy, and then needs no comparison.
            known.source = source;
            return known;
        }
    }
    const work::ProgramId id{++count_};
    ProgramRecord& record = programs_[id];
    by_hash_.emplace(source->hash, &record);
    record.id = id;
    record.source = source;
    record.variant = variant;
    record.devices.resize(devices_);
    return record;
}

SequenceRecord& Catalog::enter(work::Steps steps, const Range& range, bool& is_new) {
    const auto is_same = [&](const detail::Step& step, const auto& kernel) {
        return kernel.first->source == step.kernel->source &&
               std::string_view(kernel.second) == step.kernel->name &&
               kernel.first->variant == device::variant_for(step, range);
    };
    if (latest_ != nullptr && std::ranges::equal(steps, *latest_->key, is_same)) {
        is_new = false;
        enter(*latest_);
        return *latest_;
    }
    SequenceRecord::Key key;
    for (const detail::Step& step : steps) {
        const device::Variant variant = device::variant_for(step, range);
        key.emplace_back(&record_for(step.kernel->source, variant),
                         nofail::string(step.kernel->name));
    }
    const auto [entry, inserted] = sequences_.try_emplace(std::move(key));
    SequenceRecord& sequence = entry->second;
    is_new = inserted;
    if (inserted) {
        sequence.id = plan::SequenceId{++count_};
        sequence.key = &entry->first;
        sequence.notes = nofail::make_shared<BuildNotes>();
        sequence.notes->notes.resize(devices_);
        for (const auto& [program, name] : entry->first) {
            program->sequences.emplace(sequence.id, &sequence);
        }
    }
    enter(sequence);
    latest_ = &sequence;
    return sequence;
}

void Catalog::enter(SequenceRecord& sequence) {
    ++sequence.jobs;
    if (sequence.idle_place) {
        idle_.erase(*sequence.idle_place);
        sequence.idle_place.reset();
    }
}

Catalog::Dropped Catalog::leave(SequenceRecord& sequence) {
    Dropped dropped;
    if (--sequence.jobs > 0) {
        return dropped;
    }
    sequence.waiting = {};
    sequence.idle_place = idle_.insert(idle_.end(), &sequence);
    if (idle_.size() > tuning::idle_sequences_kept) {
        SequenceRecord* oldest = idle_.front();
        idle_.pop_front();
        latest_ = nullptr;
        dropped.sequences.push_back(oldest->id);
        for (const auto& [program, name] : *oldest->key) {
            if (program->sequences.erase(oldest->id) > 0 && program->sequences.empty()) {
                dropped.programs.emplace_back(program->id, program->source);
            }
        }
        sequences_.erase(sequences_.find(*oldest->key));
    }
    for (const auto& [id, source] : dropped.programs) {
        auto entry = by_hash_.lower_bound(source->hash);
        while (entry->second->id != id) {
            ++entry;
        }
        by_hash_.erase(entry);
        programs_.erase(id);
    }
    return dropped;
}

ProgramRecord* Catalog::find(work::ProgramId program) {
    const auto found = programs_.find(program);
    return found == programs_.end() ? nullptr : &found->second;
}

void Catalog::forget(plan::DeviceId device) {
    for (auto& [id, program] : programs_) {
        program.devices[device] = {};
    }
    for (auto& [key, sequence] : sequences_) {
        sequence.requested_for = nullptr;
    }
}

} // namespace clsched::runtime
