#include "runtime/tables/build_cache.hpp"

#include <algorithm>

namespace clsched::runtime {

SequenceRecord& BuildCache::enter(work::Steps steps, const Range& range,
                                  const plan::DeviceSet& devices) {
    bool is_new = false;
    SequenceRecord& sequence = catalog_.enter(steps, range, is_new);
    sequence.entered_at = ++entries_;
    if (is_new) {
        for (const plan::DeviceId device : devices_.ids()) {
            update(sequence, device);
        }
    }
    if (any_may_pass_) {
        retry(sequence);
    }
    if (costs_.is_hopeless(sequence.id, devices)) {
        devices_.hurry_trials(devices);
    }
    if (std::exchange(sequence.requested_for, &devices) != &devices) {
        for (const plan::DeviceId device : devices) {
            request(sequence, device);
        }
    }
    return sequence;
}

void BuildCache::leave(SequenceRecord& sequence) {
    Catalog::Dropped dropped = catalog_.leave(sequence);
    for (const plan::SequenceId id : dropped.sequences) {
        costs_.forget(id);
    }
    for (auto& [program, source] : dropped.programs) {
        if (source->setup) {
            // A library's source holds the application's functions, which must not die here.
            host_.post(Host::Role::handler, [last = std::move(source)] {});
        }
        devices_.forget(program);
    }
}

void BuildCache::on_build(plan::DeviceId device, work::ProgramId program,
                          ProgramRecord::OnDevice result) {
    if (ProgramRecord* record = catalog_.find(program)) {
        any_may_pass_ |= result.may_pass;
        const std::uint64_t requested_at = record->devices[device].requested_at;
        record->devices[device] = std::move(result);
        // A job that came during the build may have come after the shortage, and so has its own
        // try.
        for (const auto& [id, sequence] : record->sequences) {
            if (record->devices[device].may_pass && sequence->jobs > 0 &&
                sequence->entered_at > requested_at) {
                retry(*sequence);
            }
        }
        for (const auto& [id, sequence] : record->sequences) {
            update(*sequence, device);
        }
    }
}

void BuildCache::on_retired(plan::DeviceId device) {
    catalog_.forget(device);
    for (auto& [key, sequence] : catalog_.sequences()) {
        update(sequence, device);
    }
}

void BuildCache::on_rejoined(plan::DeviceId device) {
    for (auto& [key, sequence] : catalog_.sequences()) {
        sequence.requested_for = nullptr;
        if (sequence.jobs > 0 && key.front().first->source->form != work::Source::Form::host) {
            request(sequence, device);
        } else {
            update(sequence, device);
        }
    }
}

nofail::vector<plan::JobId> BuildCache::take_woken() {
    std::ranges::sort(woken_);
    return std::exchange(woken_, {});
}

/// A device that is not in service gets its requests when it rejoins.
void BuildCache::request(SequenceRecord& sequence, plan::DeviceId device) {
    const DeviceState& state = devices_[device];
    if (state.stage != DeviceState::Stage::in_service) {
        return;
    }
    for (const auto& [program, name] : *sequence.key) {
        if (!std::exchange(program->devices[device].requested, true)) {
            program->devices[device].requested_at = entries_;
            state.worker->build(program->id, program->source, program->variant);
        }
    }
    update(sequence, device);
}

/// Passes on what has become of the sequence's builds on one device.
void BuildCache::update(SequenceRecord& sequence, plan::DeviceId device) {
    Verdict verdict = verdict_on(sequence, device);
    costs_.set_build(sequence.id, device, verdict.build);
    if (verdict.build == plan::Build::ready && !sequence.kernels) {
        const auto kernels = nofail::make_shared<Kernels>();
        for (const auto& [program, name] : *sequence.key) {
            // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the verdict has checked it.
            const work::Signatures& built = *program->devices[device].kernels;
            kernels->push_back({program->id, built.find(std::string_view(name))->second});
        }
        sequence.kernels = kernels;
    }
    if (verdict.build != plan::Build::pending ||
        devices_[device].stage != DeviceState::Stage::in_service) {
        woken_.insert(woken_.end(), sequence.waiting.begin(), sequence.waiting.end());
        sequence.waiting.clear();
    }
    const std::string& retired = devices_[device].reason;
    const std::scoped_lock lock(sequence.notes->mutex);
    ++sequence.notes->version;
    sequence.notes->changed.notify_all();
    sequence.notes->notes[device] = retired.empty()
                                        ? std::move(verdict.reason)
                                        : nofail::text([&] { return "it is retired: " + retired; });
}

/// Asks again for the sequence's builds that failed only because the host was short.
void BuildCache::retry(SequenceRecord& sequence) {
    for (const auto& [program, name] : *sequence.key) {
        for (const plan::DeviceId device : devices_.ids()) {
            if (program->devices[device].may_pass) {
                program->devices[device] = {};
                for (const auto& [id, other] : program->sequences) {
                    other->requested_for = nullptr;
                    update(*other, device);
                }
                request(sequence, device);
            }
        }
    }
}

} // namespace clsched::runtime
