#include "runtime/building.hpp"

#include "work/tuning_for_devices.hpp"

#include <fmt/core.h>

namespace clsched::runtime {
namespace {

/// Nothing while some device is still at it.
std::optional<std::vector<BuildReport>> reports_of(const Core& core, const ProgramRecord& program) {
    std::vector<BuildReport> reports;
    for (const plan::DeviceId device : core.devices.ids()) {
        const ProgramRecord::OnDevice& own = program.devices[device];
        const DeviceState& state = core.devices[device];
        BuildReport& report = reports.emplace_back();
        report.name = core.configuration[device].info.name;
        report.built = own.kernels.has_value();
        if (own.kernels || own.log) {
            report.log = own.log.value_or(own.warnings);
        } else if (state.stage != DeviceState::Stage::in_service) {
            report.log = "it is retired: " + state.reason;
        } else {
            return std::nullopt;
        }
    }
    return reports;
}

} // namespace

std::vector<BuildReport> build_now(Engine& engine, std::shared_ptr<const work::Source> source,
                                   unsigned dimensions) {
    if (dimensions < 1 || dimensions > 3) {
        throw Error(errc::invalid_argument,
                    fmt::format("a range has one to three dimensions, not {}", dimensions));
    }
    if (engine.configuration->devices.empty()) {
        return {};
    }
    source = source->tuning ? source->tuning->source_for(engine.scheduler->devices) : source;
    const Range range = std::array{Range{1}, Range{1, 1}, Range{1, 1, 1}}.at(dimensions - 1);
    // Builds are kept for as long as a sequence names them, and one of no kernel will do.
    const detail::Step step{
        std::make_shared<detail::KernelName>(detail::KernelName{source, ""}), {}, nullptr, nullptr};
    SequenceRecord* entered = nullptr;
    engine.transact([&](Core& core) {
        core.admit();
        entered = &core.jobs.build_ahead({&step, 1}, range, {});
    });
    const auto leave = [&](SequenceRecord* own) {
        engine.transact([&](Core& core) { core.builds.leave(*own); });
    };
    const std::unique_ptr<SequenceRecord, decltype(leave)> sequence(entered, leave);
    engine.analyses.prepare(source);

    BuildNotes& notes = *sequence->notes;
    for (std::unique_lock lock(notes.mutex);;) {
        const std::uint64_t seen = notes.version;
        lock.unlock();
        if (auto reports = engine.locked(
                [&](Core& core) { return reports_of(core, *sequence->key->front().first); })) {
            return std::move(*reports);
        }
        lock.lock();
        notes.changed.wait(lock, [&] { return notes.version != seen; });
    }
}

} // namespace clsched::runtime
