// A flight's steps, on an exec queue.

#include "device/execution/flight.hpp"
#include "device/execution/launch.hpp"

#include <algorithm>

namespace clsched::device {

const BuiltKernel& Flight::kernel_for(const work::Step& step) const {
    return programs_.at(step.program)->kernels.at(step.signature->name);
}

unsigned Flight::variants() const {
    if (equipment_.exec_queues.size() == 1 || !equipment_.miscounts_variants) {
        return 0;
    }
    unsigned variants = 0;
    for (const Attempt& attempt : batch_->attempts) {
        for (const work::Step& step : attempt.work().steps) {
            work::Interval indices = work::Work::indices_for(step, attempt.indices);
            const Launch launch = next_launch(attempt.work(), step, indices);
            variants |= std::ranges::max(launch.size) < quirks::narrowest_wide_launch ? 1U : 2U;
        }
    }
    return variants;
}

void Flight::begin_launch() {
    exec_queue_ = ordered_ ? &equipment_.exec_queues.front()
                           : &*std::ranges::min_element(equipment_.exec_queues, {},
                                                        &Equipment::ExecQueue::load);
    ++exec_queue_->load;
    exec_queue_number_ = static_cast<unsigned>(exec_queue_ - equipment_.exec_queues.data());
    const bool uses_replicas = std::ranges::any_of(
        layout_->slots, [](const Slot& slot) { return slot.kind == Slot::Kind::replica; });
    after_ = uses_replicas ? equipment_.last_upload.get() : writes_.last();
    // A stale attempt's inputs may not have been copied, and a kernel fed noise can fault.
    for (std::size_t position = batch_->attempts.size(); position-- > 0;) {
        if (!batch_->attempts[position].stale()) {
            unlaunched_.push_back(position);
        }
    }
    skipped_some_ = unlaunched_.size() < batch_->attempts.size();
    stage_ = Stage::launching;
}

/// Goes on until all is enqueued, or a library step has to be waited for.
void Flight::launch() {
    doing_ = "kernel";
    if (copies_running_ > 0 && call_) {
        return;
    }
    cl_command_queue queue = exec_queue_->queue.get();
    for (; !unlaunched_.empty(); unlaunched_.pop_back(), next_step_ = 0) {
        position_ = unlaunched_.back();
        const Attempt& attempt = batch_->attempts[position_];
        if (call_ && !end_call()) {
            return;
        }
        if (next_step_ == 0) {
            take_detours(false);
        }
        while (next_step_ < attempt.work().steps.size()) {
            const work::Step& step = attempt.work().steps[next_step_++];
            if (!step.is_library) {
                launch_kernel(attempt, step);
            } else if (start_call(attempt, step)) {
                return;
            }
        }
        take_detours(true);
    }
    position_ = 0;
    if (unwatched_kernels_) {
        watch(enqueue(CLSCHED_CALL(clEnqueueMarkerWithWaitList), nullptr, queue));
    }
    if (exec_queue_->receipts && kernels_.size() > 0) {
        receipts_.emplace(Receipts{exec_queue_->launches, 0});
        watch(enqueue(CLSCHED_CALL(clEnqueueReadBuffer), nullptr, queue,
                      exec_queue_->receipts.get(), cl_bool{CL_FALSE}, std::size_t{0},
                      sizeof(cl_uint), &receipts_->counted));
    }
    check(clFlush(queue), "clFlush");
    if (kernels_.size() == 0) {
        downloads_.clear();
    }
    stage_ = Stage::computing;
    if (equipment_.settings.callbacks && !chains_reads()) {
        if (cl_event last = kernels_.size() > 0 ? kernels_.last() : writes_.last()) {
            equipment_.doorbell->ring_after(last);
        }
    }
}

void Flight::check_receipts() {
    kernels_.synchronise();
    const Receipts receipts = *std::exchange(receipts_, std::nullopt);
    if (receipts.counted != receipts.due) {
        Failure failure;
        failure.reason =
            nofail::text("the kernel failed: its server did not run it, and gave no reason; its "
                         "work-groups or its memory may be too large there");
        failure.attempt = plan::AttemptId{batch_->id, 0};
        throw DeviceFailure(std::move(failure));
    }
}

void Flight::watch(Owned<cl_event> event, const work::Step* step, bool opens) {
    unwatched_kernels_ = !event;
    if (event) {
        kernels_.add(std::move(event));
        launched_.push_back({position_, step, opens});
    }
}

void Flight::launch_kernel(const Attempt& attempt, const work::Step& step) {
    const work::Work& work = attempt.work();
    const BuiltKernel& kernel = kernel_for(step);
    cl_mem receipts = kernel.rebases ? exec_queue_->receipts.get() : nullptr;
    set_arguments(work, step, kernel, layout_->placements_of(position_), lease_, receipts);
    for (work::Interval indices = work::Work::indices_for(step, attempt.indices);
         indices.size() > 0;) {
        // The queue is in order, so only the first command need wait.
        watch(enqueue_launch(exec_queue_->queue.get(), kernel, next_launch(work, step, indices),
                             std::exchange(after_, nullptr),
                             !equipment_.faults_stick || unlaunched_.size() == 1 ||
                                 equipment_.tracer),
              &step);
        exec_queue_->launches += receipts != nullptr ? 1 : 0;
        batch_->touched = position_ + 1;
    }
}

void Flight::take_detours(bool back) {
    for (const Detour& detour : layout_->detours) {
        if (detour.attempt == position_ && (back ? detour.back : detour.there)) {
            const Detour::End& from = back ? detour.own : detour.window;
            const Detour::End& to = back ? detour.window : detour.own;
            watch(enqueue(CLSCHED_CALL(clEnqueueCopyBuffer), std::exchange(after_, nullptr),
                          exec_queue_->queue.get(), lease_[from.slot]->memory.get(),
                          lease_[to.slot]->memory.get(), from.offset, to.offset, detour.bytes));
        }
    }
}

void Flight::enqueue_marker(const work::Step& step, bool opens) {
    watch(enqueue(CLSCHED_CALL(clEnqueueMarkerWithWaitList), std::exchange(after_, nullptr),
                  exec_queue_->queue.get()),
          &step, opens);
    check(clFlush(exec_queue_->queue.get()), "clFlush");
}

/// False if the step has nothing to do.
bool Flight::start_call(const Attempt& attempt, const work::Step& step) {
    const work::Work& work = attempt.work();
    detail::Invocation invocation;
    invocation.chunk = work.chunk_for(step, attempt.indices);
    if (invocation.chunk.size() == 0) {
        return false;
    }
    for (const work::Binding& binding : step.bindings) {
        detail::Site& site = invocation.sites.emplace_back();
        if (binding.kind == work::Binding::Kind::array) {
            const work::Interval slice = work.arrays[binding.index].slice(attempt.indices);
            site = {lease_[layout_->placements_of(position_)[binding.index].slot]->memory.get(),
                    slice.begin / binding.element, slice.size() / binding.element};
        }
    }
    const std::shared_ptr<void>& state = programs_.at(step.program)->state;
    invocation.state = state.get();
    invocation.context = equipment_.context->get();
    invocation.device = equipment_.context->facts().id;
    invocation.queue = exec_queue_->queue.get();
    if (after_ != nullptr || equipment_.tracer) {
        enqueue_marker(step, true);
    }
    batch_->touched = position_ + 1;
    call_ = Call{std::move(invocation), nullptr};
    ++copies_running_;
    equipment_.settings.library->post(
        [this, &step, state, doorbell = equipment_.doorbell, listener = equipment_.listener] {
            call_->thrown = listener->run_user_code([&] {
                const auto turn = quirks::take_turn(equipment_.context->facts());
                step.code->run(call_->invocation);
            });
            // The worker may destroy the flight from here on.
            --copies_running_;
            doorbell->ring();
        });
    return true;
}

/// False if the function threw. Whether that was the device's fault shows in the marker.
bool Flight::end_call() {
    const Call call = std::move(*call_);
    call_.reset();
    for (void* event : call.invocation.events) {
        watch(Owned<cl_event>(static_cast<cl_event>(event)));
    }
    enqueue_marker(batch_->attempts[position_].work().steps[next_step_ - 1], false);
    if (call.thrown) {
        refuse(position_, {errc::invalid_argument, {}, call.thrown});
    }
    return !call.thrown;
}

} // namespace clsched::device
