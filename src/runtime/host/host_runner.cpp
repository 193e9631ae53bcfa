#include "runtime/host/host_runner.hpp"

#include "work/host_call.hpp"
#include "work/merging.hpp"

namespace clsched::runtime {
namespace {

work::Partials call_traced(const device::Attempt& attempt, trace::Recorder* recorder) {
    const work::BoundTask& task = attempt.task();
    const Chunk chunk = task.chunk_for(task.steps.front(), attempt.indices);
    const trace::Span span(recorder, trace::on_host,
                           {.category = trace::Category::step,
                            .name = task.steps.front().signature->name,
                            .label = task.label,
                            .first = chunk.begin,
                            .last = chunk.end,
                            .items = task.items_in(attempt.indices)});
    return work::call_on_host(task, attempt.indices);
}

void run_host_batch(Engine& engine, device::Batch& batch) {
    const auto claim = [&](plan::Hold hold) {
        engine.locked([&](Core& core) { core.batches.claim(batch, hold); });
    };
    device::Attempt& attempt = batch.attempts.front();
    // The code works on the job's own memory, so the chunk is won before it starts.
    claim(plan::Hold::fragile);
    try {
        if (attempt.won) {
            batch.touched = 1;
            attempt.partials = call_traced(attempt, engine.scheduler->recorder.get());
            claim(plan::Hold::secured);
        }
    } catch (...) {
        const device::Refusal refusal{errc::invalid_argument, {}, std::current_exception()};
        engine.transact([&](Core& core) { core.batches.give_back(batch, 0, &refusal); });
        return;
    }
    engine.transact([&](Core& core) { core.batches.accept({batch.id, attempt.won}); });
}

std::exception_ptr combine(JobRecord& job, device::Attempt& attempt) try {
    const std::scoped_lock lock(job.reduction_mutex());
    work::merge(*attempt.active, std::exchange(attempt.partials, {}));
    return nullptr;
} catch (...) {
    return std::current_exception();
}

} // namespace

void run_on_host(Engine& engine, std::shared_ptr<device::Batch> batch) {
    // Its end may start another, and a chain of them must not deepen the stack.
    static thread_local bool is_copying = false;
    const bool is_quick = batch->attempts.front().task().is_quick_copy() && !is_copying;
    nofail::Function run = [kept = engine.shared_from_this(), own = std::move(batch)] {
        run_host_batch(*kept, *own);
    };
    if (is_quick) {
        is_copying = true;
        run();
        is_copying = false;
    } else {
        engine.scheduler->host->post(Host::Role::step, std::move(run));
    }
}

void run_reduction(Engine& engine, PendingReduction reduction) {
    const bool is_quick =
        work::is_quick_to_merge(reduction.attempt->task(), reduction.attempt->partials);
    nofail::Function run = [kept = engine.shared_from_this(), own = std::move(reduction)] {
        const std::exception_ptr error = combine(*own.job, *own.attempt);
        kept->transact([&](Core& core) {
            if (error) {
                core.jobs.fail(*own.job, error);
            }
            core.batches.commit(own.device, *own.attempt);
        });
    };
    if (is_quick) {
        run();
    } else {
        engine.scheduler->host->post(Host::Role::reduction, std::move(run));
    }
}

} // namespace clsched::runtime
