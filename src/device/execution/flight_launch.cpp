// A flight's steps, on an exec queue.

#include "device/execution/flight.hpp"
#include "device/execution/launch.hpp"

#include <algorithm>

namespace clsched::device {

const BuiltKernel& Flight::kernel_for(const work::Step& step) const {
    return programs_.at(step.program)->kernels.at(step.signature->name);
}

unsigned Flight::variants() const {
    if (resources_.exec_queues.size() == 1 || !resources_.miscounts_variants) {
        return 0;
    }
    unsigned variants = 0;
    for (const Attempt& attempt : batch_->attempts) {
        for (const work::Step& step : attempt.task().steps) {
            work::Interval indices = work::BoundTask::indices_for(step, attempt.indices);
            const Launch launch = next_launch(attempt.task(), step, indices);
            variants |= std::ranges::max(launch.size) < quirks::narrowest_wide_launch ? 1U : 2U;
        }
    }
    return variants;
}

void Flight::begin_launch() {
    exec_queue_ = ordered_ ? &resources_.exec_queues.front()
                           : &*std::ranges::min_element(resources_.exec_queues, {},
                                                        &DeviceResources::ExecQueue::load);
    ++exec_queue_->load;
    exec_queue_number_ = static_cast<unsigned>(exec_queue_ - resources_.exec_queues.data());
    const bool uses_replicas = std::ranges::any_of(
        layout_->slots, [](const Slot& slot) { return slot.kind == Slot::Kind::replica; });
    after_ = uses_replicas ? resources_.last_upload.get() : writes_.last();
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
            enqueue_device_copies(false);
        }
        while (next_step_ < attempt.task().steps.size()) {
            const work::Step& step = attempt.task().steps[next_step_++];
            if (!step.is_library) {
                launch_kernel(attempt, step);
            } else if (start_call(attempt, step)) {
                return;
            }
        }
        enqueue_device_copies(true);
    }
    position_ = 0;
    if (unwatched_kernels_) {
        watch(enqueue(CLSCHED_CALL(clEnqueueMarkerWithWaitList), nullptr, queue));
    }
    if (exec_queue_->launch_counter && kernels_.size() > 0) {
        launch_counter_.emplace(LaunchCounter{exec_queue_->launches, 0});
        watch(enqueue(CLSCHED_CALL(clEnqueueReadBuffer), nullptr, queue,
                      exec_queue_->launch_counter.get(), cl_bool{CL_FALSE}, std::size_t{0},
                      sizeof(cl_uint), &launch_counter_->counted));
    }
    check(clFlush(queue), "clFlush");
    if (kernels_.size() == 0) {
        downloads_.clear();
    }
    stage_ = Stage::computing;
    if (resources_.settings.callbacks && !chains_reads()) {
        if (cl_event last = kernels_.size() > 0 ? kernels_.last() : writes_.last()) {
            resources_.waker->wake_after(last);
        }
    }
}

void Flight::check_launch_counter() {
    kernels_.synchronise();
    const LaunchCounter launch_counter = *std::exchange(launch_counter_, std::nullopt);
    if (launch_counter.counted != launch_counter.due) {
        Fault failure;
        failure.reason =
            nofail::text("the kernel failed: its server did not run it, and gave no reason; its "
                         "work-groups or its memory may be too large there");
        failure.attempt = plan::AttemptId{batch_->id, 0};
        throw DeviceFault(std::move(failure));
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
    const work::BoundTask& task = attempt.task();
    const BuiltKernel& kernel = kernel_for(step);
    cl_mem launch_counter = kernel.rebases ? exec_queue_->launch_counter.get() : nullptr;
    set_arguments(task, step, kernel, layout_->locations_of(position_), lease_, launch_counter);
    for (work::Interval indices = work::BoundTask::indices_for(step, attempt.indices);
         indices.size() > 0;) {
        // The queue is in order, so only the first command need wait.
        watch(enqueue_launch(exec_queue_->queue.get(), kernel, next_launch(task, step, indices),
                             std::exchange(after_, nullptr),
                             !resources_.faults_stick || unlaunched_.size() == 1 ||
                                 resources_.tracer),
              &step);
        exec_queue_->launches += launch_counter != nullptr ? 1 : 0;
        batch_->touched = position_ + 1;
    }
}

void Flight::enqueue_device_copies(bool back) {
    for (const DeviceCopy& device_copy : layout_->device_copies) {
        if (device_copy.attempt == position_ && (back ? device_copy.back : device_copy.there)) {
            const DeviceCopy::End& from = back ? device_copy.own : device_copy.window;
            const DeviceCopy::End& to = back ? device_copy.window : device_copy.own;
            watch(enqueue(CLSCHED_CALL(clEnqueueCopyBuffer), std::exchange(after_, nullptr),
                          exec_queue_->queue.get(), lease_[from.slot]->memory.get(),
                          lease_[to.slot]->memory.get(), from.offset, to.offset,
                          device_copy.bytes));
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
    const work::BoundTask& task = attempt.task();
    detail::Invocation invocation;
    invocation.chunk = task.chunk_for(step, attempt.indices);
    if (invocation.chunk.size() == 0) {
        return false;
    }
    for (const work::Binding& binding : step.bindings) {
        detail::Site& site = invocation.sites.emplace_back();
        if (binding.kind == work::Binding::Kind::array) {
            const work::Interval slice = task.arrays[binding.index].slice(attempt.indices);
            site = {lease_[layout_->locations_of(position_)[binding.index].slot]->memory.get(),
                    slice.begin / binding.element, slice.size() / binding.element};
        }
    }
    const std::shared_ptr<void>& state = programs_.at(step.program)->state;
    invocation.state = state.get();
    invocation.context = resources_.context->get();
    invocation.device = resources_.context->properties().id;
    invocation.queue = exec_queue_->queue.get();
    if (after_ != nullptr || resources_.tracer) {
        enqueue_marker(step, true);
    }
    batch_->touched = position_ + 1;
    call_ = Call{std::move(invocation), nullptr};
    ++copies_running_;
    resources_.settings.library->post(
        [this, &step, state, waker = resources_.waker, listener = resources_.listener] {
            call_->thrown = listener->run_user_code([&] {
                const auto turn = quirks::take_turn(resources_.context->properties());
                step.code->run(call_->invocation);
            });
            // The worker may destroy the flight from here on.
            --copies_running_;
            waker->wake();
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
    enqueue_marker(batch_->attempts[position_].task().steps[next_step_ - 1], false);
    if (call.thrown) {
        refuse(position_, {errc::invalid_argument, {}, call.thrown});
    }
    return !call.thrown;
}

} // namespace clsched::device
