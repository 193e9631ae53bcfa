#pragma once

#include "work/bound_task.hpp"

#include <vector>

namespace clsched::work {

/// Runs the host code of the task's steps over `indices`, on the job's own memory. Returns what is
/// to be combined into each reduction. Throws what that code throws.
Partials call_on_host(const BoundTask& task, Interval indices);

} // namespace clsched::work
