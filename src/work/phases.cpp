#include "work/phases.hpp"

#include "support/bytes.hpp"
#include "work/access.hpp"
#include "work/source.hpp"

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
    constexpr std::uint64_t impossible = std::uint64_t{1} << 46U;
    const std::uint64_t bytes = product_up_to(first.count, first.element.size, impossible);
    const std::shared_ptr<std::byte> pages = bytes < impossible ? allocate_pages(bytes) : nullptr;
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
void connect(std::vector<detail::Step>& steps) {
    std::map<const void*, Mentions> arrays;
    std::size_t phase = 0;
    for (std::size_t i = 0; i < steps.size(); ++i) {
        phase += i > 0 && on_host(steps[i]) != on_host(steps[i - 1]) ? 1U : 0U;
        for (detail::Argument& argument : steps[i].arguments) {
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

} // namespace

Phases divide(Task& task) {
    std::vector<detail::Step>& steps = detail::Access::steps(task);
    const auto has_twin = [](const detail::Step& step) {
        return step.code && step.kernel->source->form == Source::Form::kernels;
    };
    Phases phases;
    for (auto first = steps.begin(); first != steps.end();) {
        const bool host = on_host(*first);
        const auto last = std::find_if(
            first, steps.end(), [&](const detail::Step& step) { return on_host(step) != host; });
        Phase& phase = phases.emplace_back(Phase{Steps(first, last)});
        if (host || std::all_of(first, last, has_twin)) {
            phase.place = host ? Phase::Place::host : Phase::Place::either;
        }
        first = last;
    }
    if (phases.size() > 1) {
        connect(steps);
    }
    return phases;
}

} // namespace clsched::work
