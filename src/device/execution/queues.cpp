#include "device/execution/queues.hpp"

#include "device/driver/quirks.hpp"

#include <algorithm>

namespace clsched::device {

Queues::Queues(const Context& context, unsigned exec_queues, bool profiling)
    : context_(context), profiling_(profiling), write_(context.make_queue(profiling)),
      read_(context.make_queue(profiling)) {
    for (unsigned number = 0; number < exec_queues; ++number) {
        Exec& exec = exec_.emplace_back();
        exec.queue = context.make_queue(profiling);
        exec.number = number;
        if (quirks::hides_refused_launches(context.properties())) {
            exec.launch_counter = create(CLSCHED_CALL(clCreateBuffer), context.get(),
                                         cl_mem_flags{CL_MEM_COPY_HOST_PTR}, sizeof(exec.launches),
                                         static_cast<void*>(&exec.launches));
        }
    }
}

cl_command_queue Queues::read_back() {
    if (!read_back_) {
        read_back_ = context_.make_queue(profiling_);
    }
    return read_back_.get();
}

Queues::Exec& Queues::least_loaded_exec() {
    return *std::ranges::min_element(exec_, {}, &Exec::load);
}

void Queues::set_last_upload(cl_event event) {
    check(clRetainEvent(event), "clRetainEvent");
    last_upload_.reset(event);
}

void Queues::flush() const {
    clFlush(write());
    for (const Exec& exec : exec_) {
        clFlush(exec.queue.get());
    }
    clFlush(read());
    if (read_back_) {
        clFlush(read_back_.get());
    }
}

} // namespace clsched::device
