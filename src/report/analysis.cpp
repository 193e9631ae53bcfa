#include "report/analysis.hpp"

#include <cmath>

namespace clsched::report {
namespace {

using trace::Category;
using trace::State;

/// Below this part of the devices' capacity, no cause is worth acting on.
constexpr double least_loss = 0.1;

Times times_where(const Process& process, auto condition) {
    std::vector<Interval> intervals;
    for (const Event& event : process.events) {
        if (condition(event)) {
            intervals.push_back({event.start, event.end});
        }
    }
    return Times(std::move(intervals));
}

Times times_of(const Process& process, Category category) {
    return times_where(process, [&](const Event& event) { return event.category == category; });
}

bool is_state(const Trace& trace, const Event& event, State state) {
    return event.category == Category::state &&
           trace.texts[event.name] == trace::state_names.at(static_cast<std::size_t>(state));
}

Interval run_of(const Trace& trace) {
    Interval run{HUGE_VAL, 0};
    const auto widen = [&](const Process& process) {
        for (const Event& event : process.events) {
            // A build or a retirement may last long past the work.
            const bool is_work = event.category != Category::state &&
                                 event.category != Category::build &&
                                 event.category != Category::mark;
            if (is_work ||
                (event.category == Category::state && !is_state(trace, event, State::no_work) &&
                 !is_state(trace, event, State::retired))) {
                run.start = std::min(run.start, event.start);
                run.end = std::max(run.end, is_work ? event.end : event.start);
            }
        }
    };
    widen(trace.host);
    std::ranges::for_each(trace.devices, widen);
    return run.start < run.end ? run : Interval{};
}

/// Each moment goes to the first of these that holds. What the device was seen to wait for comes
/// before what the scheduler thought.
void split_idle(const Trace& trace, const Process& device, Times idle, const Times& slow_sink,
                DeviceAnalysis& analysis) {
    const auto blame = [&](Cause cause, const Times& when) {
        analysis.idle.at(static_cast<std::size_t>(cause)).add(idle.within(when));
        idle = idle.without(when);
    };
    const auto in_state = [&](State state) {
        return times_where(device,
                           [&](const Event& event) { return is_state(trace, event, state); });
    };
    std::vector<Interval> given;
    given.reserve(device.events.size());
    for (const Event& event : device.events) {
        given.push_back({event.assigned, event.start});
    }
    Times wanting(std::move(given));
    const Times launching = wanting;
    wanting.add(in_state(State::full));

    blame(Cause::retired, in_state(State::retired));
    blame(Cause::memory, times_where(device, [](const Event& event) {
              return event.category == Category::memory || event.for_room;
          }));
    blame(Cause::upload, times_of(device, Category::upload));
    blame(Cause::host_copies, times_of(device, Category::copy));
    blame(Cause::download, times_of(device, Category::download).within(wanting));
    blame(Cause::launch, launching);
    blame(Cause::launch, wanting);
    blame(Cause::building, in_state(State::building));
    blame(Cause::declined, in_state(State::declined));
    blame(Cause::slow_sink, slow_sink);
    blame(Cause::dependency, in_state(State::dependency));
    blame(Cause::tail, in_state(State::tail));
    blame(Cause::no_work, Times(idle));
}

DeviceAnalysis analyse_device(const Trace& trace, const Process& device, const Times& run,
                              const Times& slow_sink) {
    DeviceAnalysis analysis;
    analysis.name = device.name;
    for (const Event& event : device.events) {
        analysis.items += event.items;
        analysis.up.bytes += event.category == Category::upload ? event.bytes : 0;
        analysis.down.bytes += event.category == Category::download ? event.bytes : 0;
        if (event.category == Category::mark) {
            auto& [count, text] = analysis.marks[trace.texts[event.name]];
            ++count;
            text = trace.texts[event.label];
        }
    }
    const Times kernels = times_of(device, Category::kernel);
    Times transfers = times_of(device, Category::upload);
    const Times downloads = times_of(device, Category::download);
    analysis.computing = kernels.total();
    analysis.up.time = transfers.total();
    analysis.down.time = downloads.total();
    transfers.add(downloads);
    if (transfers.total() > 0) {
        analysis.overlap = transfers.within(kernels).total() / transfers.total();
    }
    split_idle(trace, device, run.without(kernels), slow_sink, analysis);
    return analysis;
}

/// An idle moment costs in proportion to the device's speed, so a slow CPU's hardly counts. A
/// device that never ran is taken for an average one, unless the scheduler knew better.
std::optional<Cause> worst_cause(const Analysis& analysis) {
    const auto speed_of = [](const DeviceAnalysis& device) {
        return device.computing > 0 ? static_cast<double>(device.items) / device.computing : 0;
    };
    double sum = 0;
    double measured = 0;
    for (const DeviceAnalysis& device : analysis.devices) {
        sum += speed_of(device);
        measured += speed_of(device) > 0 ? 1 : 0;
    }
    std::array<double, cause_texts.size()> losses{};
    double capacity = 0;
    for (const DeviceAnalysis& device : analysis.devices) {
        const double speed =
            speed_of(device) > 0 ? speed_of(device) : std::max(sum, 1e-9) / std::max(measured, 1.0);
        capacity += speed * (analysis.run.end - analysis.run.start);
        for (std::size_t cause = 0; cause < losses.size(); ++cause) {
            const bool known_slow =
                static_cast<Cause>(cause) == Cause::declined && speed_of(device) == 0;
            losses.at(cause) += known_slow ? 0 : speed * device.idle.at(cause).total();
        }
    }
    const auto* worst = std::ranges::max_element(losses);
    return *worst > least_loss * capacity
               ? std::optional(static_cast<Cause>(worst - losses.begin()))
               : std::nullopt;
}

} // namespace

Analysis analyse(const Trace& trace) {
    Analysis analysis;
    analysis.run = run_of(trace);
    analysis.cut_short = trace.cut_short;
    for (const Event& event : trace.host.events) {
        analysis.host_items += event.items;
        analysis.lacks_events |=
            event.category == Category::mark && trace.texts[event.name] == trace::overflow_mark;
        if (event.category == Category::mark && trace.texts[event.name] == trace::fallback_mark) {
            analysis.fallback = trace.texts[event.label];
        }
    }
    const Times slow_sink =
        times_of(trace.host, Category::window).within(times_of(trace.host, Category::sink));
    for (const Process& device : trace.devices) {
        analysis.devices.push_back(analyse_device(trace, device, Times({analysis.run}), slow_sink));
    }
    analysis.worst = worst_cause(analysis);
    return analysis;
}

} // namespace clsched::report
