#include "runtime/embedding.hpp"

#include "runtime/engine.hpp"
#include "runtime/host/stream.hpp"
#include "runtime/submission.hpp"
#include "runtime/waiting.hpp"
#include "support/clock.hpp"
#include "work/access.hpp"

namespace clsched::embedding {

using detail::Access;

Task with_arguments(Task task, std::vector<detail::Argument> arguments,
                    std::shared_ptr<const detail::Code> code) {
    detail::Step& step = Access::steps(task).front();
    step.arguments = std::move(arguments);
    step.code = std::move(code);
    return task;
}

std::shared_ptr<const detail::KernelName> name_of(const Kernel& kernel) {
    Task call = kernel();
    return Access::steps(call).front().kernel;
}

std::array<std::uint64_t, 3> sides_of(const Range& range) {
    return Access::size(range);
}

void when_ended(const Job& job, std::function<void(bool)> function) {
    detail::JobState& state = Access::state(job);
    state.when_ended([own = std::move(function), &state] { own(state.failure() != nullptr); });
}

Job start_stream(Scheduler& scheduler, std::unique_ptr<detail::Stages> stages,
                 const StreamOptions& options, double patience) {
    return runtime::start_stream(std::move(stages), options, Access::engine(scheduler), patience);
}

void run_submission(const std::function<void()>& submit, std::function<void()> before_blocking) {
    const auto restore = [](std::function<void()>* /*own*/) {
        runtime::before_blocking() = nullptr;
    };
    const std::unique_ptr<std::function<void()>, decltype(restore)> scope(&before_blocking);
    runtime::before_blocking() = scope.get();
    submit();
}

void refuse_if_forked(const Scheduler& scheduler) {
    Access::engine(scheduler).scheduler->refuse_if_forked();
}

bool is_idle_within(const Scheduler& scheduler, double seconds) {
    const runtime::SchedulerState& state = *Access::engine(scheduler).scheduler;
    const plan::Seconds deadline = support::now() + seconds;
    runtime::help_until(state, [&] { return state.host->is_idle(); }, deadline);
    return state.host->is_drained_by(deadline);
}

bool is_calling(const Scheduler& scheduler) {
    return Access::engine(scheduler).scheduler->host->is_calling();
}

void cancel_all(Scheduler& scheduler) {
    runtime::Engine& engine = Access::engine(scheduler);
    for (const auto& weak : engine.locked([](runtime::Core& core) { return core.streams; })) {
        if (const std::shared_ptr<detail::JobState> stream = weak.lock()) {
            stream->stop();
        }
    }
    engine.transact([&](runtime::Core& core) {
        engine.intake.drain(core.jobs);
        core.jobs.cancel_all();
    });
}

void throw_unnoticed(const Scheduler& scheduler) {
    if (const auto error =
            Access::engine(scheduler).scheduler->host->failures().first_unnoticed()) {
        std::rethrow_exception(error);
    }
}

void forget_losses(Scheduler& scheduler, std::uintptr_t address, std::uint64_t bytes) {
    if (const auto engine = Access::engine(scheduler).scheduler->live_engine()) {
        engine->locked([&](runtime::Core& core) {
            core.graph.losses().overwrite({region::user_memory, address, address + bytes});
        });
    }
}

} // namespace clsched::embedding
