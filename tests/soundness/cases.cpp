#include "cases.hpp"

#include "inference/coverage.hpp"
#include "inference/evidence.hpp"
#include "regions.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace soundness {
namespace {

using namespace clsched::inference;

constexpr int samples = 24;

bool allows(const Case& access, const Event& event, const Call& call, Basis basis) {
    System system = access.system;
    const auto pin = [&](SymbolId symbol, Wide value) {
        const bool is_inside = system[symbol].contains({value, value});
        system[symbol] = {value, value};
        return is_inside;
    };
    for (unsigned d = 0; d < 3; ++d) {
        if (!pin(d, event.item.at(d) / (basis == Basis::groups ? call.group.at(d) : 1))) {
            return false;
        }
    }
    const Bounds begin = system.bounds(access.begin);
    const Bounds end = system.bounds(access.end);
    return !begin.empty() && !end.empty() && begin.low <= Wide{event.begin} &&
           Wide{event.end} <= end.high;
}

/// The host copies a struct at once, and Clang may do so member by member, or leave some out.
bool is_comparable(std::size_t array, const Event& event) {
    return array_names.at(array) != "s" || event.end - event.begin < 8;
}

void check_possible(Dice& dice, const Conduct& conduct, std::size_t array, const Call& call,
                    Basis basis, std::span<const Event> events) {
    for (int i = 0; i < samples && std::cmp_less(i, events.size()); ++i) {
        const Event event = dice.pick(events);
        if (is_comparable(array, event) &&
            std::ranges::none_of(
                conduct.cases, [&](const Case& own) { return allows(own, event, call, basis); })) {
            throw Escape(fmt::format("array {}: no case says that {}", array_names.at(array),
                                     event.describe()));
        }
    }
}

void check_certain(std::span<const Case> cases, std::size_t array, std::span<const Event> events) {
    for (const Case& access : cases) {
        const Bounds ends = certain_ends(access);
        for (const Wide byte : {ends.low, ends.high}) {
            if (!ends.empty() && std::ranges::none_of(events, [&](const Event& event) {
                    return Wide{event.begin} <= byte && byte < Wide{event.end};
                })) {
                throw Escape(
                    fmt::format("array {}: byte {} is said to be touched for certain, and is not",
                                array_names.at(array), static_cast<std::int64_t>(byte)));
            }
        }
    }
}

} // namespace

void check_cases(Dice& dice, std::span<const clsched::summary::Kernel> variants,
                 const clsched::detail::Step& step, const Call& call,
                 std::span<const Recording> recordings) {
    Launch launch(step, call.range(), variants.front().required_group);
    Evidence evidence(variants, launch);
    const Basis basis = dice.pick(evidence.bases());
    for (std::uint32_t array = 0; array < array_names.size(); ++array) {
        if (array == 1 && call.is_aliased) {
            continue;
        }
        const Aliases aliases = array == 0 && call.is_aliased ? Aliases{0, 1} : Aliases{array};
        for (const Recording& recording : recordings) {
            check_possible(dice, evidence.conduct(aliases, basis), array, call, basis,
                           recording.at(array));
        }
        // Nothing tells which variant is which setting's.
        if (variants.size() == 1) {
            check_certain(evidence.conduct(aliases, Question{basis, true}).cases, array,
                          recordings.front().at(array));
        }
    }
}

} // namespace soundness
