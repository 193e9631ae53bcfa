// The thread behind each queue, which plays its commands in virtual time.

#include "machine.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace vgpu {
namespace {

double duration_of(const Command& command, const Gpu& gpu, double start) {
    if (command.stage != Stage::kernel) {
        return gpu.latency + (command.amount / gpu.link_bytes_per_second);
    }
    const double time = command.amount / gpu.items_per_second;
    const double at_full_speed =
        std::clamp(machine().clock_start + gpu.slows_at - start, 0.0, time);
    // An H100's memory is about this much quicker than its link.
    constexpr double memory_over_link = 50;
    return gpu.latency + (command.device_bytes / (memory_over_link * gpu.link_bytes_per_second)) +
           at_full_speed + ((time - at_full_speed) * gpu.slowdown);
}

void sleep_until_woken(Lock& lock, Device& device, const Command& command) {
    device.changed.wait(lock, [&] { return machine().wakes != command.wakes; });
}

void perform(Lock& lock, Command& command, Device& device, double start, bool spoil) {
    std::size_t& running = device.running.at(static_cast<std::size_t>(command.stage));
    ++running;
    Statistics& statistics = device.statistics;
    statistics.most_kernels_at_once = std::max(statistics.most_kernels_at_once, device.running[1]);
    statistics.most_stages_at_once =
        std::max(statistics.most_stages_at_once,
                 3 - static_cast<std::size_t>(std::ranges::count(device.running, 0U)));
    command.event->started_at = start;
    const double end = command.event->ended_at = start + duration_of(command, device.gpu, start);
    lock.unlock();
    // A transfer moves its data at the last moment, when memory that was freed too soon is gone.
    if (command.stage != Stage::kernel || spoil) {
        sleep_until(end);
    }
    if (spoil) {
        // Whoever has read the damage can see the failure.
        lock.lock();
        command.event->status = command.fault->error;
        command.event->failure = command.fault;
        command.action(true);
    } else {
        command.action(false);
        sleep_until(end);
        lock.lock();
    }
    --running;
}

/// Returns the command's final status.
cl_int play(Lock& lock, Command& command, Device& device) {
    Event& event = *command.event;
    double start = event.flushed_at;
    for (const std::shared_ptr<Event>& earlier : command.waits) {
        wait_for(lock, *earlier);
        start = std::max(start, earlier->ended_at);
        event.failure = event.failure ? event.failure : earlier->failure;
    }
    if (event.failure && event.failure->followers == Followers::stay_queued) {
        sleep_until_woken(lock, device, command);
        event.failure->followers = Followers::fail;
    }
    if (event.context->dead != CL_SUCCESS ||
        (event.failure && event.failure->followers == Followers::fail)) {
        return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    event.failure.reset();
    event.status = CL_RUNNING;
    if (command.fault && command.fault->trouble == Trouble::hang) {
        sleep_until_woken(lock, device, command);
        start = now();
        command.fault.reset();
    }
    perform(lock, command, device, start, command.fault.has_value());
    if (!command.fault) {
        return CL_COMPLETE;
    }
    if (command.fault->kills_context) {
        event.context->dead = command.fault->error;
    }
    return command.fault->error;
}

void serve(const std::shared_ptr<Queue>& queue) {
    // The default slack would end every sleep up to 50 µs late.
    prctl(PR_SET_TIMERSLACK, 1UL); // NOLINT(cppcoreguidelines-pro-type-vararg)
    const InDriver inside;
    Device& device = *queue->context->device;
    Lock lock(machine().mutex);
    for (;;) {
        device.changed.wait(lock, [&] {
            return queue->commands.empty() ? queue->released
                                           : queue->commands.front().event->flushed_at != unlimited;
        });
        if (queue->commands.empty()) {
            return;
        }
        std::optional<Command> command = std::move(queue->commands.front());
        queue->commands.pop_front();
        const std::shared_ptr<Event> event = command->event;
        const cl_int status = play(lock, *command, device);
        // Its buffers are let go first, so that memory is free by the time its end is seen.
        lock.unlock();
        command.reset();
        lock.lock();
        event->status = status;
        const auto callbacks = std::exchange(event->callbacks, {});
        const FailureCallback habit =
            event->failure ? event->failure->callback : FailureCallback::with_error;
        lock.unlock();
        device.changed.notify_all();
        for (const Event::Callback& callback : callbacks) {
            if (habit != FailureCallback::never) {
                run_callback(event, callback,
                             habit == FailureCallback::with_error ? status : CL_COMPLETE);
            }
        }
        lock.lock();
    }
}

} // namespace

void run_callback(const std::shared_ptr<Event>& event, Event::Callback callback, cl_int status) {
    const Gpu& gpu = event->context->device->gpu;
    const auto call = [=] {
        in_callback() = true;
        callback.function(reinterpret_cast<cl_event>(event.get()), status, callback.data);
        in_callback() = false;
    };
    if (gpu.callbacks == Callbacks::late) {
        std::thread([call, when = now() + gpu.callback_delay] {
            sleep_until(when);
            call();
        }).detach();
    } else if (gpu.callbacks != Callbacks::dropped) {
        call();
    }
}

void wait_for(Lock& lock, Event& event) {
    event.context->device->changed.wait(lock, [&] { return event.status <= CL_COMPLETE; });
}

void Queue::flush() {
    bool any = false;
    for (auto command = commands.rbegin();
         command != commands.rend() && command->event->flushed_at == unlimited; ++command) {
        command->event->flushed_at = now();
        command->event->status = CL_SUBMITTED;
        any = true;
    }
    if (any && !std::exchange(has_thread, true)) {
        std::thread(serve, shared_from_this()).detach();
    }
    if (any) {
        context->device->changed.notify_all();
    }
}

void Queue::on_release() {
    flush();
    released = true;
    context->device->changed.notify_all();
}

} // namespace vgpu
