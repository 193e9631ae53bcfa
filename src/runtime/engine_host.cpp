// Batches for the host's own threads, each of which the planner takes for a device.

#include "runtime/engine.hpp"
#include "work/host_call.hpp"

namespace clsched::runtime {

void Engine::run_on_host(const std::shared_ptr<device::Batch>& batch) {
    host_->post(Host::Role::step, [self = shared_from_this(), batch] {
        device::Attempt& attempt = batch->attempts.front();
        // The code works on the job's own memory, so the chunk is won before it starts.
        self->claim(*batch, plan::Hold::fragile);
        try {
            if (attempt.won) {
                batch->touched = 1;
                const work::BoundTask& task = attempt.task();
                const Chunk chunk = task.chunk_for(task.steps.front(), attempt.indices);
                {
                    const trace::Span span(self->home_->recorder.get(), trace::on_host,
                                           {.category = trace::Category::step,
                                            .name = task.steps.front().signature->name,
                                            .label = task.label,
                                            .first = chunk.begin,
                                            .last = chunk.end,
                                            .items = task.items_in(attempt.indices)});
                    attempt.partials = work::call_on_host(attempt.task(), attempt.indices);
                }
                self->claim(*batch, plan::Hold::secured);
            }
        } catch (...) {
            const device::Refusal refusal{errc::invalid_argument, {}, std::current_exception()};
            self->give_back(*batch, 0, &refusal);
            return;
        }
        self->delivered(*batch, attempt.won);
    });
}

} // namespace clsched::runtime
