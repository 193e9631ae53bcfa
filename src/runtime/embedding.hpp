#pragma once

// What a language binding needs beyond the public API. These are plain functions on public handles.

#include <clsched/clsched.hpp>

#include <functional>
#include <memory>
#include <vector>

namespace clsched::embedding {

/// Gives a task of one step its arguments, and if that is a host step its code.
Task with_arguments(Task task, std::vector<detail::Argument> arguments,
                    std::shared_ptr<const detail::Code> code);
/// For a `detail::Step` that the binding puts together itself.
std::shared_ptr<const detail::KernelName> name_of(const Kernel& kernel);
/// Dimensions that it lacks are 1.
std::array<std::uint64_t, 3> sides_of(const Range& range);
/// Like `Job::on_done`, but brief, on whichever thread ends the job, and no sign of having seen it.
void when_ended(const Job& job, std::function<void(bool failed)> function);
/// After a failure or a cancel, the stream waits no longer than `patience` seconds for its source.
Job start_stream(Scheduler& scheduler, std::unique_ptr<detail::Stages> stages,
                 const StreamOptions& options, double patience);

/// Calls `submit`, and `before_blocking` each time that is about to wait for the analyser.
void run_submission(const std::function<void()>& submit, std::function<void()> before_blocking);

/// Throws `Error` in a child of `fork`.
void refuse_if_forked(const Scheduler& scheduler);
/// Whether `wait_all` would return within this time. It throws no failure.
bool is_idle_within(const Scheduler& scheduler, double seconds);
/// Whether this thread is running the application's code for the scheduler.
bool is_calling(const Scheduler& scheduler);
/// Streams too. The application has asked it of no single job, so nothing is acknowledged.
void cancel_all(Scheduler& scheduler);
/// Throws the first failure of which the application has had no sign at all, if there is one.
void throw_unnoticed(const Scheduler& scheduler);
/// These bytes have been freed, and whatever comes to their address is new.
void forget_losses(Scheduler& scheduler, std::uintptr_t address, std::uint64_t bytes);

} // namespace clsched::embedding
