#include "capi/handles.hpp"
#include "capi/lists.hpp"
#include "runtime/embedding.hpp"

using namespace clsched;
using namespace clsched::capi;

namespace {

static_assert(CLSCHED_COMPLETION_CALLBACK == static_cast<int>(Completion::callback) &&
              CLSCHED_COMPLETION_POLL == static_cast<int>(Completion::poll) &&
              CLSCHED_REJOINED == static_cast<int>(DeviceEvent::Kind::rejoined));

Options options_of(const clsched_options& given) {
    check_reserved(given.reserved, "clsched_options");
    Options options{.devices = given.devices,
                    .hang_timeout = std::chrono::duration<double>(given.hang_timeout),
                    .memory_limit = given.memory_limit,
                    .trace = text_or_empty(given.trace),
                    .check = given.check != 0,
                    .completion = static_cast<Completion>(
                        known(given.completion, CLSCHED_COMPLETION_POLL, "clsched_completion"))};
    if (given.exec_queues != 0) {
        options.exec_queues = given.exec_queues;
    }
    if (given.retries != 0) {
        options.retries = given.retries == CLSCHED_NO_RETRIES ? 0 : given.retries;
    }
    if (given.on_device_event != nullptr) {
        options.on_device_event = [handler = given.on_device_event,
                                   user = given.user](const DeviceEvent& event) {
            const clsched_device_info device = view_of(event.device);
            const clsched_device_event own{static_cast<clsched_device_event_kind>(event.kind),
                                           &device, event.reason.c_str()};
            handler(user, &own);
        };
    }
    for (_cl_context* context : span_at(given.contexts, given.context_count, "contexts")) {
        options.contexts.emplace_back(not_null(context, "one of the contexts"));
    }
    return options;
}

JobOptions job_options_of(const clsched_job_options* given) {
    if (given == nullptr) {
        return {};
    }
    check_reserved(given->reserved, "clsched_job_options");
    JobOptions options{text_or_empty(given->label), given->priority, given->devices};
    for (_cl_event* event : span_at(given->after, given->after_count, "after")) {
        options.after.emplace_back(not_null(event, "one of the events in after"));
    }
    return options;
}

} // namespace

clsched_result clsched_scheduler_create(const clsched_options* options,
                                        clsched_scheduler** scheduler) {
    return guarded(__func__, [&] {
        auto& result = result_at(scheduler, "scheduler");
        result = new clsched_scheduler(options == nullptr ? Options{} : options_of(*options));
    });
}

clsched_result clsched_scheduler_release(clsched_scheduler* scheduler) {
    return guarded(__func__, [&] {
        if (scheduler != nullptr && embedding::is_calling(value_of(scheduler, "scheduler"))) {
            throw Error(errc::would_deadlock,
                        "clsched_scheduler_release would wait for the callback that has called "
                        "it; release the scheduler on a thread of the application's");
        }
        delete scheduler;
    });
}

clsched_result clsched_wait_all(clsched_scheduler* scheduler) {
    return guarded(__func__, [&] { value_of(scheduler, "scheduler").wait_all(); });
}

clsched_result clsched_cancel_all(clsched_scheduler* scheduler) {
    return guarded(__func__, [&] {
        Scheduler& own = value_of(scheduler, "scheduler");
        embedding::refuse_if_forked(own);
        embedding::cancel_all(own);
    });
}

clsched_result clsched_parallel_for(clsched_scheduler* scheduler, const clsched_range* range,
                                    const clsched_task* task, const clsched_job_options* options,
                                    clsched_job** job) {
    return start_job(__func__, job, [&] {
        return value_of(scheduler, "scheduler")
            .parallel_for(range_of(range), task_of(value_of(task, "task")),
                          job_options_of(options));
    });
}

clsched_result clsched_submit(clsched_scheduler* scheduler, const clsched_range* range,
                              const clsched_task* task, const clsched_job_options* options,
                              clsched_job** job) {
    return start_job(__func__, job, [&] {
        Scheduler& own = value_of(scheduler, "scheduler");
        Task work = task_of(value_of(task, "task"));
        return range == nullptr
                   ? own.submit(std::move(work), job_options_of(options))
                   : own.submit(range_of(range), std::move(work), job_options_of(options));
    });
}

clsched_result clsched_explain(const clsched_scheduler* scheduler, const clsched_range* range,
                               const clsched_task* task, char** text) {
    return guarded(__func__, [&] {
        auto& result = result_at(text, "text");
        const std::string own = value_of(scheduler, "scheduler")
                                    .explain(range_of(range), task_of(value_of(task, "task")));
        result = new char[own.size() + 1]();
        own.copy(result, own.size());
    });
}

clsched_result clsched_text_release(char* text) {
    delete[] text;
    return CLSCHED_OK;
}
