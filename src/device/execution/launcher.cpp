#include "device/execution/launcher.hpp"

#include "device/driver/quirks.hpp"

#include <algorithm>

namespace clsched::device {

Abilities Launcher::find_kernels() {
    nofail::vector<bool> rebases(batch_.attempts.size(), true);
    for (std::size_t position = 0; position < rebases.size(); ++position) {
        const work::BoundTask& task = batch_.attempts[position].task();
        for (std::size_t step = 0; step < task.steps.size(); ++step) {
            // The program of a job that has ended may be gone, and so may a kernel that is only
            // compiled for other devices.
            const BuiltKernel* kernel = keep_kernel(task.steps[step]);
            if (kernel == nullptr) {
                throw Refused(position, {errc::build_failed, "the program has no kernel '" +
                                                                 task.steps[step].signature->name +
                                                                 "' here"});
            }
            if (auto refusal = check_limits(task, step, *kernel, resources_.context->properties(),
                                            resources_.images)) {
                throw Refused(position, std::move(*refusal));
            }
            const bool has_buffers =
                std::ranges::any_of(kernel->signature->parameters, &work::Parameter::is_buffer);
            rebases[position] = rebases[position] && (kernel->rebases || !has_buffers);
        }
        if (!rebases[position] && task.calls_a_library() && task.grain < task.indices.size()) {
            throw Refused(position, {errc::invalid_argument,
                                     "a kernel whose `local` variables come from a macro cannot "
                                     "share slices with a library step here; use two jobs"});
        }
    }
    return {std::move(rebases), find_fusable()};
}

/// Also asks for a program's fused form, once it has been missed often enough.
nofail::vector<bool> Launcher::find_fusable() {
    nofail::vector<bool> fusable;
    for (std::size_t i = 0; batch_.attempts.size() > 1 && i < batch_.attempts.size(); ++i) {
        const Attempt& attempt = batch_.attempts[i];
        const work::BoundTask& task = attempt.task();
        const bool could =
            is_fusable(attempt) && std::ranges::none_of(task.arrays, [](const work::Array& array) {
                return array.is_resident() && array.has_output();
            });
        fusable.push_back(could && fused_kernel_for(task.steps.front()) != nullptr);
        if (could && !fusable.back()) {
            BuiltProgram& program = *programs_.at(task.steps.front().program);
            if (++program.fusable_tasks == tuning::tasks_worth_fusing && program.request_fused) {
                program.request_fused();
            }
        }
    }
    return fusable;
}

const BuiltKernel* Launcher::fused_kernel_for(const work::Step& step) const {
    const BuiltProgram* fused = programs_.at(step.program)->fused.get();
    const BuiltKernel* kernel =
        fused != nullptr ? &fused->kernels.at(step.signature->name) : nullptr;
    return kernel != nullptr && kernel->rebases ? kernel : nullptr;
}

/// Whether `latest_kernel_` is this step's. A library step is always looked up.
bool Launcher::has_latest_kernel(const work::Step& step) const {
    return step.signature.get() == latest_kernel_.first && !step.is_library;
}

/// Null if the kernel is not here. If it is, its program lasts as long as the launcher.
const BuiltKernel* Launcher::keep_kernel(const work::Step& step) {
    if (has_latest_kernel(step)) {
        return latest_kernel_.second;
    }
    const auto program = resources_.programs.find(step.program);
    if (program == resources_.programs.end()) {
        return nullptr;
    }
    const auto& kernels =
        programs_.try_emplace(program->first, program->second).first->second->kernels;
    const auto kernel = kernels.find(step.signature->name);
    latest_kernel_ = {step.signature.get(), kernel == kernels.end() ? nullptr : &kernel->second};
    return latest_kernel_.second;
}

const BuiltKernel& Launcher::kernel_for(const work::Step& step) const {
    return has_latest_kernel(step) ? *latest_kernel_.second
                                   : programs_.at(step.program)->kernels.at(step.signature->name);
}

unsigned Launcher::variants() const {
    if (resources_.queues.has_one_exec() || !resources_.miscounts_variants) {
        return 0;
    }
    unsigned variants = 0;
    for (const Attempt& attempt : batch_.attempts) {
        for (const work::Step& step : attempt.task().steps) {
            work::Interval indices = work::BoundTask::indices_for(step, attempt.indices);
            const Launch launch = next_launch(attempt.task(), step, indices);
            variants |= std::ranges::max(launch.size) < quirks::narrowest_wide_launch ? 1U : 2U;
        }
    }
    return variants;
}

void Launcher::begin(const Layout& layout, const Lease& lease, cl_event after) {
    layout_ = &layout;
    lease_ = &lease;
    after_ = after;
    // Two exec queues may not use a Buffer, an image, a shared array or a library's state at once.
    Queues& queues = resources_.queues;
    const bool is_ordered = queues.has_one_exec() || batch_.epoch != 0 || !layout.counted.empty() ||
                            !layout.image_slots.empty() ||
                            std::ranges::any_of(batch_.attempts, [](const Attempt& attempt) {
                                return attempt.task().calls_a_library();
                            });
    exec_ = is_ordered ? &queues.first_exec() : &queues.least_loaded_exec();
    ++exec_->load;
    queue_number_ = exec_->number;
    unlaunched_.reserve(batch_.attempts.size());
    // A stale attempt's inputs may not have been copied, and a kernel fed noise can fault.
    for (std::size_t position = batch_.attempts.size(); position-- > 0;) {
        if (!batch_.attempts[position].stale()) {
            unlaunched_.push_back(position);
        }
    }
    skipped_ = batch_.attempts.size() - unlaunched_.size();
}

bool Launcher::advance(bool reads_follow) {
    if (calling_) {
        return false;
    }
    if (call_) {
        end_call();
    }
    if (!std::exchange(has_begun_, true)) {
        follow_chains();
        enqueue_snapshots();
    }
    for (; !unlaunched_.empty(); unlaunched_.pop_back(), next_step_ = 0) {
        if (launch_fused()) {
            continue;
        }
        const Attempt& attempt = batch_.attempts[position()];
        if (next_step_ == 0) {
            enqueue_device_copies(false);
        }
        while (next_step_ < attempt.task().steps.size()) {
            const work::Step& step = attempt.task().steps[next_step_++];
            if (!step.is_library) {
                enqueue_image_copies(attempt, step, true);
                launch_kernel(attempt, step);
                enqueue_image_copies(attempt, step, false);
            } else if (start_call(attempt, step)) {
                return false;
            }
        }
        enqueue_device_copies(true);
        enqueue_change_searches(attempt);
    }
    cl_command_queue queue = exec_->queue.get();
    if (has_unwatched_) {
        watch(enqueue(CLSCHED_CALL(clEnqueueMarkerWithWaitList), nullptr, queue));
    }
    if (exec_->launch_counter && events_.size() > 0) {
        launch_counter_.emplace(LaunchCounter{exec_->launches, 0});
        watch(enqueue(CLSCHED_CALL(clEnqueueReadBuffer), nullptr, queue,
                      exec_->launch_counter.get(), cl_bool{CL_FALSE}, std::size_t{0},
                      sizeof(cl_uint), &launch_counter_->counted));
    }
    if (!reads_follow) {
        check(clFlush(queue), "clFlush");
        end_chains();
    }
    return true;
}

/// The application's events are watched like the batch's own, so their failure is its failure.
void Launcher::follow_chains() {
    for (const Attempt& attempt : batch_.attempts) {
        for (std::size_t i = 0; attempt.chain && i < attempt.chain->after.size(); ++i) {
            cl_event event = attempt.chain->after[i].get();
            watch(retain(event));
            if (cl_event earlier = std::exchange(after_, event)) {
                watch(enqueue(CLSCHED_CALL(clEnqueueMarkerWithWaitList), earlier,
                              exec_->queue.get()));
            }
            follows_application_ = true;
        }
    }
}

void Launcher::end_chains() {
    // A wait that no command has taken means that nothing was launched.
    if (skipped_ > 0 || after_ != nullptr || events_.size() == 0) {
        return;
    }
    for (const Attempt& attempt : batch_.attempts) {
        if (attempt.chain && !attempt.chain->has_end &&
            attempt.indices.size() == attempt.task().indices.size()) {
            attempt.chain->end = retain(events_.last());
            attempt.chain->has_end = true;
        }
    }
}

void Launcher::skip_the_rest() {
    skipped_ += std::exchange(unlaunched_, {}).size();
}

void Launcher::finish_unwatched() {
    if (std::exchange(has_unwatched_, false) && exec_ != nullptr) {
        clFinish(exec_->queue.get());
    }
}

void Launcher::confirm() {
    if (launch_counter_) {
        events_.synchronise();
        const LaunchCounter counter = *std::exchange(launch_counter_, std::nullopt);
        if (counter.counted != counter.due) {
            Fault fault;
            fault.reason =
                nofail::text("the kernel failed: its server did not run it, and gave no reason; "
                             "its work-groups or its memory may be too large there");
            fault.attempt = plan::AttemptId{batch_.id, 0};
            throw DeviceFault(std::move(fault));
        }
    }
    if (exec_ != nullptr) {
        --std::exchange(exec_, nullptr)->load;
    }
}

void Launcher::watch(Owned<cl_event> event, const work::Step* step, bool opens) {
    has_unwatched_ = !event;
    if (event) {
        events_.add(std::move(event));
        launched_.push_back({position(), step, opens});
    }
}

void Launcher::launch_kernel(const Attempt& attempt, const work::Step& step) {
    const work::BoundTask& task = attempt.task();
    const BuiltKernel& kernel = kernel_for(step);
    const std::span locations = layout_->locations_of(position());
    nofail::small_vector<std::int64_t, 16> origins;
    for (const work::Binding& binding : step.bindings) {
        if (binding.kind == work::Binding::Kind::array) {
            origins.push_back(locations[binding.index].origin);
        }
    }
    const auto launch = [&](cl_kernel which, const Launch& what) {
        // The queue is in order, so only the first command need wait.
        watch(enqueue_launch(exec_->queue.get(), which, what, std::exchange(after_, nullptr),
                             !skips_events() || unlaunched_.size() == 1),
              &step);
        batch_.touched = position() + 1;
    };
    work::Interval indices = work::BoundTask::indices_for(step, attempt.indices);
    if (kernel.original && !indices.empty() &&
        std::ranges::count(origins, 0) == std::ssize(origins)) {
        if (const std::optional<Launch> whole = original_launch(task, step, indices)) {
            set_arguments(task, step, kernel.original.get(), places(), resources_.images, {});
            launch(kernel.original.get(), *whole);
            return;
        }
    }
    const Additions additions =
        kernel.rebases
            ? Additions{{origins.data(), origins.size()}, nullptr, exec_->launch_counter.get()}
            : Additions{};
    set_arguments(task, step, kernel.kernel.get(), places(), resources_.images, additions);
    while (!indices.empty()) {
        launch(kernel.kernel.get(), next_launch(task, step, indices));
        exec_->launches += additions.launch_counter != nullptr ? 1 : 0;
    }
}

/// True if it has launched the attempt in hand with some that follow. The last is then in hand.
bool Launcher::launch_fused() {
    const std::span fusions(layout_->fusions);
    while (next_fusion_ < fusions.size() && fusions[next_fusion_].first < position()) {
        ++next_fusion_;
    }
    if (next_fusion_ == fusions.size() || fusions[next_fusion_].first != position()) {
        return false;
    }
    const Fusion& fusion = fusions[next_fusion_];
    const work::BoundTask& task = batch_.attempts[position()].task();
    const work::Step& step = task.steps.front();
    const BuiltKernel* kernel = fused_kernel_for(step);
    // A stale attempt among them must not run.
    if (kernel == nullptr || unlaunched_.size() < fusion.count ||
        unlaunched_[unlaunched_.size() - fusion.count] != fusion.first + fusion.count - 1) {
        return false;
    }
    Owned<cl_event> event;
    try {
        set_arguments(task, step, kernel->kernel.get(), places(), resources_.images,
                      {{fusion.columns.data(), fusion.columns.size()},
                       memory_of(layout_->slots.size() - 1),
                       exec_->launch_counter.get()});
        event = enqueue_launch(exec_->queue.get(), kernel->kernel.get(),
                               fused_launch(task, *kernel, fusion.count), after_, true);
    } catch (const DriverError& error) {
        // It may need more registers than the tasks' own kernel, which will show what is wrong.
        if (!as_refusal(error, task) && !quirks::may_mean_too_many_registers(error.code)) {
            throw;
        }
        programs_.at(step.program)->fused = nullptr;
        return false;
    }
    after_ = nullptr;
    exec_->launches += exec_->launch_counter ? 1 : 0;
    unlaunched_.resize(unlaunched_.size() + 1 - fusion.count);
    watch(std::move(event), &step);
    launched_.back().count = fusion.count;
    batch_.touched = position() + 1;
    return true;
}

void Launcher::enqueue_device_copies(bool back) {
    for (const DeviceCopy& copy : layout_->device_copies) {
        if (copy.attempt == position() && (back ? copy.back : copy.there)) {
            const DeviceCopy::End& from = back ? copy.own : copy.resident;
            const DeviceCopy::End& to = back ? copy.resident : copy.own;
            for (std::size_t row = 0; row < copy.rows;) {
                const std::size_t rows = quirks::rows_in_one_copy(copy.rows - row);
                const std::size_t source = from.offset + (row * copy.pitch);
                const std::size_t target = to.offset + (row * copy.pitch);
                const auto send = [&](const char* call, auto function, auto... where) {
                    watch(enqueue(call, function, std::exchange(after_, nullptr),
                                  exec_->queue.get(), memory_of(from.slot), memory_of(to.slot),
                                  where...));
                };
                if (rows == 1) {
                    send(CLSCHED_CALL(clEnqueueCopyBuffer), source, target, copy.bytes);
                } else {
                    using Three = std::array<std::size_t, 3>;
                    send(CLSCHED_CALL(clEnqueueCopyBufferRect), Three{source}.data(),
                         Three{target}.data(), Three{copy.bytes, rows, 1}.data(), copy.pitch,
                         std::size_t{0}, copy.pitch, std::size_t{0});
                }
                row += rows;
            }
        }
    }
}

void Launcher::enqueue_image_copies(const Attempt& attempt, const work::Step& step, bool loading) {
    const work::BoundTask& task = attempt.task();
    for (std::size_t i = 0; !task.images.empty() && i < step.bindings.size(); ++i) {
        if (step.bindings[i].kind != work::Binding::Kind::image) {
            continue;
        }
        const work::ImageUse& use = task.images[step.bindings[i].index];
        const work::Array& array = task.arrays[use.array];
        DeviceBuffer& object = places().of_image(step.bindings[i].index);
        // Under `Options::check` the array is longer than its image.
        work::Interval bytes = array.slice(attempt.indices);
        bytes.end = std::min(bytes.end, use.image.bytes());
        const std::pair contents{attempt.active->id, use.array};
        if (loading && std::exchange(object.loaded, std::nullopt) == contents) {
            object.loaded = contents;
        } else if ((loading ? use.loads : use.stores) && !bytes.empty()) {
            const ArrayLocation& location = places().of_array(use.array);
            watch(enqueue_image_copy(exec_->queue.get(), std::exchange(after_, nullptr), use.image,
                                     object.memory.get(), bytes, memory_of(location.slot),
                                     static_cast<std::uint64_t>(location.origin) + bytes.begin,
                                     loading));
            if (!array.access.is_sliced() && !array.has_output()) {
                object.loaded = contents;
            }
        }
    }
}

/// Later chunks need them too, so they are made even if this batch's attempts are stale.
void Launcher::enqueue_snapshots() {
    for (const CountedResult& result : layout_->counted) {
        if (result.needs_snapshot) {
            watch(enqueue(CLSCHED_CALL(clEnqueueCopyBuffer), std::exchange(after_, nullptr),
                          exec_->queue.get(),
                          memory_of(layout_->locations_of(result.attempt)[result.array].slot),
                          memory_of(result.before), std::size_t{0}, std::size_t{0},
                          layout_->slots[result.before].bytes));
        }
    }
}

void Launcher::enqueue_change_searches(const Attempt& attempt) {
    const work::BoundTask& task = attempt.task();
    for (const CountedResult& result : layout_->counted) {
        if (result.attempt == position() && task.arrays[result.array].is_shared()) {
            const work::Step& step = task.steps[task.arrays[result.array].first_use.step];
            watch(enqueue_change_search(exec_->queue.get(),
                                        programs_.at(step.program)->change_finder.get(), places(),
                                        result, exec_->launch_counter.get()));
            exec_->launches += exec_->launch_counter ? 1 : 0;
        }
    }
}

void Launcher::enqueue_marker(const work::Step& step, bool opens) {
    watch(enqueue(CLSCHED_CALL(clEnqueueMarkerWithWaitList), std::exchange(after_, nullptr),
                  exec_->queue.get()),
          &step, opens);
    check(clFlush(exec_->queue.get()), "clFlush");
}

/// False if the step has nothing to do.
bool Launcher::start_call(const Attempt& attempt, const work::Step& step) {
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
            site = {memory_of(layout_->locations_of(position())[binding.index].slot),
                    slice.begin / binding.element, slice.size() / binding.element};
        }
    }
    const std::shared_ptr<void>& state = programs_.at(step.program)->state;
    invocation.state = state.get();
    invocation.context = resources_.context->get();
    invocation.device = resources_.context->properties().id;
    invocation.queue = exec_->queue.get();
    if (after_ != nullptr || resources_.tracer) {
        enqueue_marker(step, true);
    }
    batch_.touched = position() + 1;
    Call& call = call_.emplace(Call{std::move(invocation), nullptr});
    calling_ = true;
    resources_.settings.library->post(
        [this, &call, &step, state, waker = resources_.waker, listener = resources_.listener] {
            call.thrown = listener->run_user_code([&] {
                const auto turn = quirks::take_turn(resources_.context->properties());
                step.code->run(call.invocation);
            });
            // The worker may destroy the launcher from here on.
            calling_ = false;
            waker->wake();
        });
    return true;
}

/// Whether an exception was the device's fault shows in the marker.
void Launcher::end_call() {
    const Call call = *std::exchange(call_, std::nullopt);
    for (void* event : call.invocation.events) {
        watch(Owned<cl_event>(static_cast<cl_event>(event)));
    }
    enqueue_marker(batch_.attempts[position()].task().steps[next_step_ - 1], false);
    if (call.thrown) {
        throw Refused(position(), {errc::invalid_argument, {}, call.thrown});
    }
}

} // namespace clsched::device
