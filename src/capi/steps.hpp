#pragma once

// A task's steps while the application is still putting them together.

#include <clsched/clsched.h>
#include <clsched/program.hpp>

#include <map>
#include <span>

namespace clsched::capi {

struct Draft {
    detail::Step step;
    /// Of a host step or a twin.
    clsched_host_function function = nullptr;
    void* user = nullptr;
    bool is_host_step = false;
    /// For an append's position, that of its counter, where the application has named it.
    std::map<std::size_t, std::size_t> counters{}; // NOLINT(readability-redundant-member-init)
};

bool is_counter(const detail::ArrayArgument& array);

Draft kernel_draft(const Kernel& kernel);
Draft host_draft(clsched_host_function function, void* user);

/// Refuses arguments that are still incomplete.
Task task_of(std::span<const Draft> drafts);

} // namespace clsched::capi
