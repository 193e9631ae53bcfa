#include "work/phases.hpp"

#include "region/region_map.hpp"
#include "support/bytes.hpp"
#include "work/access.hpp"
#include "work/data_object.hpp"
#include "work/source.hpp"
#include "work/source_file.hpp"

#include <algorithm>
#include <map>

namespace clsched::work {
namespace {

using detail::ArrayArgument;
using detail::Mode;

bool on_host(const detail::Step& step) {
    return step.kernel->source->form == Source::Form::host;
}

/// The arguments that name one array, in the order of the steps.
struct Mentions {
    std::vector<ArrayArgument*> arguments;
    /// How many of them are in the first phase that has any.
    std::size_t in_first = 0;
    std::size_t first_phase = 0;
};

void give_host_memory(const Mentions& scratch) {
    const ArrayArgument& first = *scratch.arguments.front();
    const std::uint64_t bytes = product_up_to(first.count, first.element.size, impossible_bytes);
    const std::shared_ptr<std::byte> pages =
        bytes < impossible_bytes ? allocate_pages(bytes) : nullptr;
    if (!pages) {
        throw Error(errc::out_of_memory,
                    "the host has no room for the scratch memory that passes through a host step");
    }
    for (ArrayArgument* argument : scratch.arguments) {
        argument->mode = Mode::out;
        argument->data = pages.get();
        argument->owner = pages;
    }
}

/// On one device, an array is the same memory for all steps. This makes it so across phases.
void connect(std::vector<detail::Step>& steps, const Phases& phases) {
    std::map<const void*, Mentions> arrays;
    std::size_t phase = 0;
    for (detail::Step& step : steps) {
        phase += &step > &phases[phase].steps.back() ? 1U : 0U;
        for (detail::Argument& argument : step.arguments) {
            if (auto* array = std::get_if<ArrayArgument>(&argument)) {
                Mentions& mentions =
                    arrays[array->mode == Mode::scratch ? array->owner.get() : array->data];
                mentions.first_phase = mentions.arguments.empty() ? phase : mentions.first_phase;
                mentions.in_first += phase == mentions.first_phase ? 1U : 0U;
                mentions.arguments.push_back(array);
            }
        }
    }
    for (const auto& [key, mentions] : arrays) {
        const auto later = std::span(mentions.arguments).subspan(mentions.in_first);
        if (!later.empty() && later.front()->mode == Mode::scratch) {
            give_host_memory(mentions);
        }
        for (ArrayArgument* argument : later) {
            argument->mode = argument->mode == Mode::out ? Mode::inout : argument->mode;
        }
    }
}

const std::shared_ptr<const detail::KernelName>& host_access_name() {
    // Never destroyed, since a static scheduler uses it to bring its buffers home.
    static const auto* const name = new std::shared_ptr(detail::name_host_step());
    return *name;
}

const std::shared_ptr<const detail::KernelName>& homecoming_name() {
    static const auto* const name =
        new std::shared_ptr(std::make_shared<const detail::KernelName>(detail::KernelName{
            std::make_shared<Source>([] {
                Source source = make_source("kernel void bring_home(global const uchar* x) {}", "");
                source.survey.alignment = 0;
                return source;
            }()),
            "bring_home"}));
    return *name;
}

/// The steps that bring to the host those buffers of a phase that it needs there.
std::vector<detail::Step> host_accesses_for(const Phase& phase, bool checks) {
    std::vector<detail::Step> accesses;
    for (const detail::Step& step : phase.steps) {
        for (const detail::Argument& argument : step.arguments) {
            const auto* array = std::get_if<ArrayArgument>(&argument);
            const bool checked = array != nullptr && checks && !phase.silent &&
                                 phase.place != Phase::Place::host && array->mode != Mode::out;
            if (array != nullptr && array->object != nullptr &&
                (is_merged(array->mode) || checked)) {
                ArrayArgument on_host_too = *array;
                on_host_too.mode = is_merged(array->mode) ? Mode::inout : Mode::in;
                on_host_too.arrangement = nullptr;
                accesses.push_back(host_access_step({std::move(on_host_too)}, nullptr));
            }
        }
    }
    return accesses;
}

/// Gives each of them a phase of its own, before the one that needs it.
void add_host_accesses(std::vector<detail::Step>& steps, Phases& phases, bool checks) {
    std::vector<std::vector<detail::Step>> accesses;
    std::size_t count = 0;
    for (const Phase& phase : phases) {
        count += accesses.emplace_back(host_accesses_for(phase, checks)).size();
    }
    if (count == 0) {
        return;
    }
    std::vector<detail::Step> all;
    all.reserve(steps.size() + count);
    Phases longer;
    for (std::size_t i = 0; i < phases.size(); ++i) {
        for (detail::Step& access : accesses[i]) {
            longer.push_back(
                {Steps(&all.emplace_back(std::move(access)), 1), Phase::Place::host, true});
        }
        const auto first = all.insert(all.end(), phases[i].steps.begin(), phases[i].steps.end());
        longer.push_back({Steps(first, all.end()), phases[i].place, phases[i].silent});
    }
    steps = std::move(all);
    phases = std::move(longer);
}

bool any_buffer(Steps steps, bool only_merged) {
    bool any = false;
    for_each_array(steps, [&](const ArrayArgument& array, ArgumentIndex /*where*/) {
        any |= array.object != nullptr && (!only_merged || is_merged(array.mode));
    });
    return any;
}

/// Other steps see it only once all chunks' results have been merged.
bool needs_own_phase(const ArrayArgument& array) {
    return array.mode == Mode::shared || arrangement_of(array).counter != nullptr;
}

/// How many of the steps, from the first on, can run as one phase.
std::size_t phase_length(Steps steps) {
    const auto apart = std::ranges::find_if(steps.subspan(1), [&](const detail::Step& step) {
        return step.starts_phase || on_host(step) != on_host(steps.front());
    });
    steps = steps.first(1 + static_cast<std::size_t>(apart - steps.subspan(1).begin()));
    bool has_any = false;
    if (steps.size() > 1) {
        for_each_array(
            steps, [&](const ArrayArgument& array, auto) { has_any |= needs_own_phase(array); });
    }
    // For each byte: whether an earlier step needs it merged.
    region::RegionMap<bool> earlier;
    for (std::size_t i = 0; has_any && i < steps.size(); ++i) {
        bool conflicts = false;
        for_each_array(steps.subspan(i, 1), [&](const ArrayArgument& array, auto) {
            earlier.read(identity_of(array), [&](const region::Region&, bool is_merged_first) {
                conflicts |= is_merged_first || needs_own_phase(array);
            });
        });
        if (conflicts) {
            return i;
        }
        for_each_array(steps.subspan(i, 1), [&](const ArrayArgument& array, auto) {
            earlier.assign(identity_of(array), needs_own_phase(array));
        });
    }
    return steps.size();
}

} // namespace

detail::Step host_access_step(std::vector<detail::Argument> arrays, std::function<void()> code) {
    const auto run = [code = std::move(code)](detail::Invocation& /*invocation*/) {
        if (code) {
            code();
        }
    };
    return {host_access_name(), std::move(arrays),
            std::make_shared<detail::Code>(detail::Code{run}), nullptr};
}

bool is_host_access(const detail::Step& step) {
    return step.kernel == host_access_name();
}

detail::Step homecoming_step(const ArrayArgument& array) {
    ArrayArgument bytes;
    bytes.element = {detail::Category::raw_byte, 1};
    bytes.data = array.data;
    bytes.count = bytes_of(array);
    bytes.owner = array.owner;
    bytes.object = array.object;
    bytes.origin = array.origin;
    return {
        homecoming_name(), {std::move(bytes)}, nullptr, std::make_shared<Range>(1), nullptr, true};
}

bool is_homecoming(const detail::Step& step) {
    // Only such a step has both, so other jobs never make that program.
    return step.starts_phase && step.range && step.kernel == homecoming_name();
}

Phases divide(Task& task, bool checks) {
    std::vector<detail::Step>& steps = detail::Access::steps(task);
    const auto has_twin = [](const detail::Step& step) {
        return step.code && step.kernel->source->form == Source::Form::kernels;
    };
    Phases phases;
    for (auto first = steps.begin(); first != steps.end();) {
        const bool host = on_host(*first);
        const auto last = first + static_cast<std::ptrdiff_t>(phase_length({first, steps.end()}));
        Phase& phase = phases.emplace_back(Phase{Steps(first, last)});
        phase.silent = is_homecoming(*first);
        if (host || std::all_of(first, last, has_twin)) {
            phase.place = host ? Phase::Place::host : Phase::Place::either;
        }
        first = last;
    }
    if (phases.size() > 1) {
        connect(steps, phases);
    }
    if (any_buffer(steps, !checks)) {
        add_host_accesses(steps, phases, checks);
    }
    return phases;
}

} // namespace clsched::work
