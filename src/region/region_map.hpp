#pragma once

#include "region/region.hpp"
#include "support/assert.hpp"

#include <concepts>
#include <utility>

namespace clsched::region {

/// Values for some bytes of any number of data objects, kept as runs that do not overlap. A call
/// costs one search, and a step for each run that it meets.
///
/// Boost.ICL's maps cannot change a part of a run in place; `clsched-bench intervals` has the cost.
template <class Value>
class RegionMap {
public:
    [[nodiscard]] bool empty() const { return runs_.empty(); }
    /// In runs.
    [[nodiscard]] std::size_t size() const { return runs_.size(); }

    /// The value of the one run that holds all of the region, or null.
    [[nodiscard]] Value* find(const Region& region) { return find_in(*this, region); }
    [[nodiscard]] const Value* find(const Region& region) const { return find_in(*this, region); }

    /// Calls `visit(part, value)` for each run's part in the region.
    void read(const Region& region, auto visit) const {
        for (auto run = first_in(*this, region); reaches(run, region); ++run) {
            visit(region_of(run) & region, run->second.value);
        }
    }

    void read_all(auto visit) const {
        for (auto run = runs_.begin(); run != runs_.end(); ++run) {
            visit(region_of(run), run->second.value);
        }
    }

    /// Like `read`, but the values may be changed for just those bytes, and gaps get `Value{}`.
    void update(const Region& region, auto visit) {
        auto run = cut_before(region);
        for (std::uint64_t at = region.begin; at < region.end; at = (run++)->second.end) {
            if (!reaches(run, region) || run->first.second > at) {
                const std::uint64_t end = reaches(run, region) ? run->first.second : region.end;
                run = runs_.emplace_hint(run, Start{region.data, at}, Run{end, Value{}});
            } else if (run->second.end > region.end) {
                split(run, region.end);
            }
            visit(region_of(run), run->second.value);
        }
    }

    /// Makes the region one run. `visit` first sees what it held, as in `read`.
    void assign(const Region& region, Value value, auto visit) {
        if (region.empty()) {
            return;
        }
        auto run = cut_before(region);
        // Most jobs name an array just as the last one did, and then need no allocation.
        const bool reuses = reaches(run, region) && run->first.second == region.begin;
        const auto first = run;
        while (reaches(run, region)) {
            if (run->second.end > region.end) {
                split(run, region.end);
            }
            visit(region_of(run), std::as_const(run->second.value));
            run = reuses && run->first.second == region.begin ? std::next(run) : runs_.erase(run);
        }
        if (reuses) {
            first->second = {region.end, std::move(value)};
        } else {
            runs_.emplace_hint(run, Start{region.data, region.begin},
                               Run{region.end, std::move(value)});
        }
    }

    void assign(const Region& region, Value value) {
        assign(region, std::move(value), [](const Region&, const Value&) {});
    }

    /// Removes each run that reaches into the region and whose value `is_gone`, all of it.
    void prune(const Region& region, auto is_gone) {
        for (auto run = first_in(*this, region); reaches(run, region);) {
            run = is_gone(std::as_const(run->second.value)) ? runs_.erase(run) : std::next(run);
        }
    }

    void prune_all(auto is_gone) {
        std::erase_if(runs_, [&](const auto& run) { return is_gone(run.second.value); });
    }

    /// Removes the runs that reach into the region.
    void prune(const Region& region) {
        prune(region, [](const Value&) { return true; });
    }

    /// Joins the equal neighbours in the region and at its two ends.
    void coalesce(const Region& region)
        requires std::equality_comparable<Value>
    {
        const Region wider{region.data, region.begin - (region.begin > 0 ? 1 : 0), region.end};
        for (auto run = first_in(*this, wider); reaches(run, wider);) {
            const auto next = std::next(run);
            if (next != runs_.end() && next->first == Start{region.data, run->second.end} &&
                next->second.value == run->second.value) {
                run->second.end = next->second.end;
                runs_.erase(next);
            } else {
                run = next;
            }
        }
    }

    void check_invariants() const {
        Region last;
        read_all([&](const Region& run, const Value&) {
            support::ensure(!run.empty() && !run.overlaps(std::exchange(last, run)),
                            "runs are neither empty nor overlapping");
        });
    }

private:
    using Start = std::pair<DataId, std::uint64_t>;

    struct Run {
        std::uint64_t end = 0;
        Value value;
    };
    using Runs = nofail::map<Start, Run>;

    static Region region_of(Runs::const_iterator run) {
        return {run->first.first, run->first.second, run->second.end};
    }

    /// Whether a run that does not lie before the region starts before its end.
    [[nodiscard]] bool reaches(Runs::const_iterator run, const Region& region) const {
        return run != runs_.end() && run->first < Start{region.data, region.end} && !region.empty();
    }

    /// The first run that does not lie before the region.
    static auto first_in(auto& map, const Region& region) {
        const auto after = map.runs_.upper_bound({region.data, region.begin});
        if (after == map.runs_.begin()) {
            return after;
        }
        const auto before = std::prev(after);
        return before->first.first == region.data && before->second.end > region.begin ? before
                                                                                       : after;
    }

    static auto* find_in(auto& map, const Region& region) {
        const auto run = first_in(map, region);
        return run != map.runs_.end() && region_of(run).contains(region) ? &run->second.value
                                                                         : nullptr;
    }

    /// Like `first_in`, but that run then starts no earlier than the region.
    Runs::iterator cut_before(const Region& region) {
        const auto run = first_in(*this, region);
        return reaches(run, region) && run->first.second < region.begin ? split(run, region.begin)
                                                                        : run;
    }

    /// Returns the upper part.
    Runs::iterator split(Runs::iterator run, std::uint64_t at) {
        const auto upper =
            runs_.emplace_hint(std::next(run), Start{run->first.first, at}, run->second);
        run->second.end = at;
        return upper;
    }

    Runs runs_;
};

} // namespace clsched::region
