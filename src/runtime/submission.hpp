#pragma once

// What a thread does with a task before the job table has it.

#include "runtime/engine.hpp"

namespace clsched::runtime {

Job submit(Engine& engine, const Range& range, Task task, const JobOptions& options, bool split);

/// A job that runs `code` with the host's copy of the Buffer current. The caller holds
/// `SchedulerState::write_back_mutex`, and so is served even while the scheduler is being
/// destroyed.
Job submit_host_access(Engine& engine, const detail::ArrayArgument& buffer,
                       std::function<void()> code);

/// If a thread has set this, its submissions call it before they wait for the analyser.
std::function<void()>*& before_blocking();

std::string explain(Engine& engine, Range range, Task task);

} // namespace clsched::runtime
