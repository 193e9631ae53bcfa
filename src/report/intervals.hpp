#pragma once

#include <algorithm>
#include <vector>

namespace clsched::report {

/// Microseconds.
struct Interval {
    double start = 0;
    double end = 0;
};

/// A set of times.
class Times {
public:
    Times() = default;
    /// In any order, overlapping or not.
    explicit Times(std::vector<Interval> intervals) {
        std::ranges::sort(intervals, {}, &Interval::start);
        for (const Interval& interval : intervals) {
            append(interval);
        }
    }

    [[nodiscard]] const std::vector<Interval>& parts() const { return parts_; }

    [[nodiscard]] double total() const {
        double sum = 0;
        for (const Interval& part : parts_) {
            sum += part.end - part.start;
        }
        return sum;
    }

    [[nodiscard]] Times without(const Times& other) const {
        Times rest;
        auto hole = other.parts_.begin();
        for (Interval part : parts_) {
            for (; hole != other.parts_.end() && hole->start < part.end; ++hole) {
                rest.append({part.start, hole->start});
                part.start = std::max(part.start, hole->end);
                if (hole->end > part.end) {
                    break;
                }
            }
            rest.append(part);
        }
        return rest;
    }

    [[nodiscard]] Times within(const Times& other) const { return without(without(other)); }

    void add(const Times& other) {
        std::vector<Interval> all = parts_;
        all.insert(all.end(), other.parts_.begin(), other.parts_.end());
        *this = Times(std::move(all));
    }

private:
    void append(const Interval& interval) {
        if (!(interval.end > interval.start)) {
            return;
        }
        if (!parts_.empty() && interval.start <= parts_.back().end) {
            parts_.back().end = std::max(parts_.back().end, interval.end);
        } else {
            parts_.push_back(interval);
        }
    }

    std::vector<Interval> parts_;
};

} // namespace clsched::report
