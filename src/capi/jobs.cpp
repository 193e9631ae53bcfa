#include "capi/handles.hpp"

#include <cmath>

using namespace clsched;
using namespace clsched::capi;

static_assert(CLSCHED_JOB_RUNNING == static_cast<int>(JobStatus::running) &&
              CLSCHED_JOB_DONE == static_cast<int>(JobStatus::done) &&
              CLSCHED_JOB_FAILED == static_cast<int>(JobStatus::failed) &&
              CLSCHED_JOB_CANCELLED == static_cast<int>(JobStatus::cancelled));

clsched_result clsched_job_wait(const clsched_job* job) {
    return guarded(__func__, [&] { value_of(job, "job").wait(); });
}

clsched_result clsched_job_wait_for(const clsched_job* job, double seconds, int* ended) {
    return guarded(__func__, [&] {
        int& result = result_at(ended, "ended");
        if (std::isnan(seconds)) {
            refuse("seconds is not a number");
        }
        result = value_of(job, "job").wait_for(std::chrono::duration<double>(seconds)) ? 1 : 0;
    });
}

clsched_result clsched_job_cancel(const clsched_job* job) {
    return guarded(__func__, [&] { value_of(job, "job").cancel(); });
}

clsched_result clsched_job_status(const clsched_job* job, clsched_status* status) {
    return guarded(__func__, [&] {
        auto& result = result_at(status, "status");
        result = static_cast<clsched_status>(value_of(job, "job").status());
    });
}

clsched_result clsched_job_progress(const clsched_job* job, double* progress) {
    return guarded(__func__, [&] {
        double& result = result_at(progress, "progress");
        result = value_of(job, "job").progress();
    });
}

clsched_result clsched_job_on_done(const clsched_job* job,
                                   void (*handler)(void* user, const clsched_job* job),
                                   void* user) {
    return guarded(__func__, [&] {
        value_of(job, "job").on_done([own = not_null(handler, "handler"), user](const Job& ended) {
            const clsched_job lent(ended);
            own(user, &lent);
        });
    });
}

clsched_result clsched_job_event(const clsched_job* job, _cl_context* context, _cl_event** event) {
    return guarded(__func__, [&] {
        auto& result = result_at(event, "event");
        result = value_of(job, "job").event(not_null(context, "context"));
    });
}

clsched_result clsched_job_copy(const clsched_job* job, clsched_job** copy) {
    return guarded(__func__, [&] {
        auto& result = result_at(copy, "copy");
        result = new clsched_job(value_of(job, "job"));
    });
}

clsched_result clsched_job_release(clsched_job* job) {
    return release(__func__, job);
}
