#pragma once

#include "inference/analyses.hpp"

namespace clsched::inference {

/// What a resolution asks of the scheduler.
class Hooks {
public:
    Hooks() = default;
    Hooks(const Hooks&) = delete;
    Hooks& operator=(const Hooks&) = delete;
    virtual ~Hooks() = default;

    /// The analyser is about to run, and the drivers could build meanwhile.
    virtual void before_analysing(const detail::Step& step, const Range& range) = 0;
    /// For a job whose splitting has a price: whether that has paid for jobs like it.
    virtual bool is_worth_splitting(const Range& range, work::Steps steps) = 0;
    /// Whether a job that has not ended is to write this memory of the application's.
    virtual bool has_writer(const region::Region& memory) = 0;
};

/// Turns a job's bare arrays, and its declarations that cannot stand, into declarations that do.
/// The rest of the library then knows no others.
class Resolution {
public:
    /// Changes the steps, and may change the range's split axis. If the job is not to be split,
    /// `keep_whole` must follow.
    Resolution(Analyses& analyses, Hooks& hooks, Range& range, std::span<detail::Step> steps,
               bool split);

    [[nodiscard]] bool is_split() const { return is_split_; }
    void keep_whole(std::span<detail::Step> steps) const;

    /// Null for a step that stays as it is.
    [[nodiscard]] const StepPlan* step_plan(std::size_t step) const {
        return plans_.empty() ? nullptr : plans_[step].get();
    }
    [[nodiscard]] const AxisPlan* plan_of(std::size_t step) const;
    /// For `Report::note`, or null.
    [[nodiscard]] std::shared_ptr<const std::string> fallback() const;

private:
    void choose_axis(Range& range);
    void apply(std::span<detail::Step> steps, bool split) const;
    void read_rows(Hooks& hooks, const Range& range, std::span<detail::Step> steps) const;
    void separate_phases(std::span<detail::Step> steps) const;

    /// One for each step, or none at all.
    nofail::small_vector<std::shared_ptr<const StepPlan>, 1> plans_;
    unsigned axis_ = 0;
    bool is_split_;
};

} // namespace clsched::inference
