#pragma once

#include <clsched/job.hpp>
#include <clsched/range.hpp>
#include <clsched/task.hpp>

#include <memory>
#include <utility>

/// Reaches the members that the public types keep from applications.
struct clsched::detail::Access {

    static auto& steps(Task& task) { return task.all_steps(); }

    static const auto& source(const auto& program) { return program.source_; }

    static Task empty_task() { return {}; }

    static const auto& size(const Range& range) { return range.size_; }
    static const auto& local(const Range& range) { return range.local_; }
    static const auto& offset(const Range& range) { return range.offset_; }
    static unsigned dimensions(const Range& range) { return range.dimensions_; }
    static unsigned split_axis(const Range& range) { return range.split_axis_; }
    static void set_split_axis(Range& range, unsigned axis) { range.split_axis_ = axis; }
    static bool padded(const Range& range) { return range.padded_; }
    static bool has_given_split(const Range& range) { return range.has_given_split_; }

    static auto& engine(const auto& scheduler) { return *scheduler.engine_; }

    static JobState& state(const Job& job) { return job.state(); }
    static Job job(std::shared_ptr<JobState> state) { return Job(std::move(state)); }
};
