#include "inference/evidence.hpp"

#include "inference/coverage.hpp"
#include "work/data_object.hpp"

#include <algorithm>

namespace clsched::inference {

Evidence::Evidence(std::span<const summary::Kernel> variants, Launch& launch)
    : variants_(variants), launch_(launch), bases_{Basis::items} {
    bool sees_groups = false;
    for (const summary::Kernel& kernel : variants) {
        sees_groups |= std::ranges::any_of(kernel.nodes, [](const summary::Node& node) {
            return node.op == summary::Op::local_id || node.op == summary::Op::group_id;
        });
        for (const summary::Access& access : kernel.accesses) {
            const detail::ArrayArgument* written = launch.array(access.parameter);
            for (std::size_t i = 0;
                 access.writes && written != nullptr && i < launch.changing.size(); ++i) {
                if (launch.array(i) != nullptr &&
                    work::identity_of(*launch.array(i)).overlaps(work::identity_of(*written))) {
                    launch.changing[i] = true;
                }
            }
        }
    }
    if (launch.knows_groups()) {
        bases_.insert(sees_groups ? bases_.begin() : bases_.end(), Basis::groups);
    }
}

/// Calls `visit(access, cases)` for each access that has any.
void Evidence::for_each_access(const summary::Kernel& kernel, const Aliases& array,
                               const Question& question, bool only_writes, const auto& visit) {
    std::vector<Case> cases;
    for (const summary::Access& access : kernel.accesses) {
        if (std::ranges::count(array, access.parameter) > 0 && (access.writes || !only_writes)) {
            cases.clear();
            evaluate(kernel, access, launch_, question, cases);
            if (!cases.empty()) {
                visit(access, cases);
            }
        }
    }
}

const Conduct& Evidence::conduct(const Aliases& array, Basis basis) {
    const auto [entry, is_new] = conducts_.try_emplace({array, basis});
    if (is_new) {
        entry->second = conduct(array, Question{basis});
    }
    return entry->second;
}

Conduct Evidence::conduct(const Aliases& array, const Question& question) {
    const Wide bytes = work::bytes_of(*launch_.array(array.front()));
    Conduct found;
    const auto add = [&](const summary::Access& access, std::vector<Case>& cases) {
        const Wide size = (cases.front().end - cases.front().begin).constant;
        const bool is_first = !found.reads && !found.writes;
        if (is_first || found.combine != access.combine || found.combined_size != size) {
            found.combine = is_first ? access.combine : summary::Combine::none;
            found.combined_size = size;
        }
        found.reads |= access.reads;
        found.writes |= access.writes;
        if (access.synchronises && found.synchronising_place.empty()) {
            found.synchronising_place = cases.front().place;
        }
        for (Case& own : cases) {
            for (const Form& edge : {own.begin, own.end}) {
                found.written_piece =
                    common_divisor(found.written_piece, access.writes ? edge.divisor() : 0);
            }
            // A valid kernel stays in its arrays, so what lies wholly outside does not happen.
            const Bounds first = own.system.bounds(own.begin);
            if (!first.empty() && first.low < bytes && own.system.bounds(own.end).high > 0) {
                found.cases.push_back(std::move(own));
            }
        }
    };
    for (const summary::Kernel& kernel : variants_) {
        for_each_access(kernel, array, question, false, add);
    }
    return found;
}

std::string_view Evidence::write_through(std::uint32_t argument) {
    std::string_view place;
    for (const summary::Kernel& kernel : variants_) {
        place = {};
        for_each_access(kernel, {argument}, {bases_.front()}, true,
                        [&](const summary::Access& access, const std::vector<Case>& cases) {
                            place =
                                place.empty() && !access.is_doubtful ? cases.front().place : place;
                        });
        if (place.empty()) {
            break;
        }
    }
    return launch_.fuel < 0 ? std::string_view() : place;
}

bool Evidence::fills(const Aliases& array, Bounds bytes) {
    return std::ranges::all_of(variants_, [&](const summary::Kernel& kernel) {
        return std::ranges::any_of(bases_, [&](Basis basis) {
            std::vector<Case> all;
            for_each_access(kernel, array, {basis, true}, true,
                            [&](const summary::Access& /*access*/, std::vector<Case>& cases) {
                                std::ranges::move(cases, std::back_inserter(all));
                            });
            return covers(all, bytes);
        });
    });
}

std::optional<Witness> Evidence::overrun(const Aliases& array) {
    const Wide bytes = work::bytes_of(*launch_.array(array.front()));
    const auto rank = [&](const Witness& own) {
        return std::pair(own.is_written, std::max(-own.byte, own.byte + 1 - bytes));
    };
    std::optional<Witness> worst;
    const auto add = [&](const summary::Access& access, const std::vector<Case>& cases) {
        for (const Case& own : cases) {
            const Bounds ends = certain_ends(own);
            for (const Wide byte : {ends.low, ends.high}) {
                const Witness found{byte, access.writes, own.place};
                if (!ends.empty() && rank(found).second > 0 &&
                    (!worst || rank(found) > rank(*worst))) {
                    worst = found;
                }
            }
        }
    };
    for (const summary::Kernel& kernel : variants_) {
        worst.reset();
        for (const Basis basis : bases_) {
            for_each_access(kernel, array, {basis, true}, false, add);
        }
        if (!worst) {
            break;
        }
    }
    return worst;
}

std::optional<Witness> Evidence::stray(std::uint32_t argument, const region::Slicing& slicing,
                                       unsigned axis, region::Interval indices) {
    const std::uint64_t bytes = work::bytes_of(*launch_.array(argument));
    const region::Rect slice = region::AccessMap{{{}, 0, bytes}, slicing}.rect(indices);
    const auto is_outside = [&](Wide byte) {
        const Wide from_first = byte - slice.first.begin;
        const Wide row = slice.rows > 1 ? floor_of(from_first, slice.pitch) : 0;
        return byte >= 0 && byte < Wide{bytes} &&
               (from_first < 0 || row >= Wide{slice.rows} ||
                from_first - (row * slice.pitch) >= slice.first.size());
    };
    std::optional<Witness> found;
    const auto add = [&](const summary::Access& access, const std::vector<Case>& cases) {
        for (const Case& own : cases) {
            const Bounds ends = certain_ends(own);
            for (const Wide byte : {ends.low, ends.high}) {
                found = !found && !ends.empty() && is_outside(byte)
                            ? Witness{byte, access.writes, own.place}
                            : found;
            }
        }
    };
    for (const summary::Kernel& kernel : variants_) {
        found.reset();
        for (const std::uint64_t index : {indices.begin, indices.end - 1}) {
            for_each_access(kernel, {argument}, {Basis::items, true, std::pair(axis, index)}, false,
                            add);
        }
        if (!found) {
            break;
        }
    }
    return found;
}

} // namespace clsched::inference
