#pragma once

#include "support/nofail.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace clsched::plan {

/// A value for each byte of [0, size), kept as runs.
template <class Value>
class IntervalMap {
public:
    IntervalMap(std::uint64_t size, Value value) : size_(size) {
        runs_.emplace(0, std::move(value));
    }

    /// Calls `visit(begin, end, value)` for each run's part in [begin, end).
    template <class Visit>
    void read(std::uint64_t begin, std::uint64_t end, Visit visit) const {
        for (auto run = std::prev(runs_.upper_bound(begin)); begin < end; ++run) {
            const std::uint64_t stop = std::min(end, end_of(run));
            visit(std::exchange(begin, stop), stop, run->second);
        }
    }

    /// The same, with values that may be changed for just those bytes.
    template <class Visit>
    void change(std::uint64_t begin, std::uint64_t end, Visit visit) {
        if (begin < end) {
            const auto last = split(end);
            for (auto run = split(begin); run != last; ++run) {
                visit(run->first, end_of(run), run->second);
            }
        }
    }

    void assign(std::uint64_t begin, std::uint64_t end, Value value) {
        if (begin < end) {
            const auto last = split(end);
            const auto first = split(begin);
            first->second = std::move(value);
            runs_.erase(std::next(first), last);
        }
    }

private:
    using Runs = nofail::map<std::uint64_t, Value>;

    [[nodiscard]] std::uint64_t end_of(Runs::const_iterator run) const {
        return ++run == runs_.end() ? size_ : run->first;
    }

    Runs::iterator split(std::uint64_t at) {
        if (at == size_) {
            return runs_.end();
        }
        const auto run = std::prev(runs_.upper_bound(at));
        return run->first == at ? run : runs_.emplace_hint(std::next(run), at, run->second);
    }

    std::uint64_t size_;
    Runs runs_;
};

} // namespace clsched::plan
