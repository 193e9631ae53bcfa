/* Host steps, twins, reductions, handlers and streams. */

#include "support.h"

static int scale_on_host(void* user, const clsched_call* call) {
    CHECK(user == x && call->count == 2);
    CHECK(call->bytes[0] == sizeof(int) && call->bytes[1] == sizeof x);
    int* values = call->arguments[1];
    for (size_t i = call->begin; i < call->end; ++i) {
        values[i] *= *(const int*)call->arguments[0];
    }
    return 0;
}

static void a_host_step_follows_a_kernel(void) {
    const int factor = 5;
    clsched_task* step;
    OK(clsched_task_create_host(scale_on_host, x, &step));
    OK(clsched_task_add_value(step, &factor, sizeof factor));
    OK(clsched_task_add_array(step, x, sizeof x, CLSCHED_INOUT));
    OK(clsched_task_set_type(step, CLSCHED_INT32));
    clsched_task* task = scaling(2);
    OK(clsched_task_then(task, step));
    OK(clsched_task_release(step));
    OK(run(&all, task));
    CHECK(is_line(x, 10, 0));
}

static void a_twin_runs_on_the_host(void) {
    const clsched_job_options options = {.devices = "host"};
    clsched_task* task = scaling(3);
    clsched_job* job;
    clsched_report* report;
    OK(clsched_task_set_twin(task, scale_on_host, x));
    OK(clsched_parallel_for(scheduler, &all, task, &options, &job));
    OK(clsched_job_wait(job));
    OK(clsched_job_report(job, &report));
    CHECK(report->host->items == count);
    OK(clsched_report_release(report));
    OK(clsched_job_release(job));
    OK(run(&all, task));
    CHECK(is_line(x, 9, 0));
}

static int return_seven(void* user, const clsched_call* call) {
    (void)user, (void)call;
    return 7;
}

static int wait_for_all(void* user, const clsched_call* call) {
    (void)call;
    FAILS(clsched_scheduler_release(user), CLSCHED_WOULD_DEADLOCK, "release");
    return (int)clsched_wait_all(user);
}

static void a_function_fails_its_job(void) {
    clsched_task* task;
    OK(clsched_task_create_host(return_seven, NULL, &task));
    FAILS(run(&all, task), CLSCHED_CALLBACK_FAILED, "a host step returned 7");
    OK(clsched_task_create_host(wait_for_all, scheduler, &task));
    FAILS(run(&all, task), CLSCHED_WOULD_DEADLOCK, "wait_all");
}

static int add_bins(void* user, void* total, const void* part, size_t length) {
    for (size_t i = 0; i < length; ++i) {
        ((uint32_t*)total)[i] += ((const uint32_t*)part)[i];
    }
    return *(const int*)user;
}

static void a_function_reduces(void) {
    for (int code = 0; code <= 1; ++code) {
        const uint32_t zero = 0;
        uint32_t bins[16] = {1};
        clsched_task* task = task_for("histogram");
        OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
        OK(clsched_task_add_array(task, bins, sizeof bins, CLSCHED_REDUCTION));
        OK(clsched_task_set_reducer(task, &zero, sizeof zero, add_bins, &code));
        if (code == 0) {
            OK(run(&all, task));
            CHECK(bins[0] == (count / 16) + 1 && bins[15] == count / 16);
        } else {
            FAILS(run(&all, task), CLSCHED_CALLBACK_FAILED, "a reduction's function returned 1");
        }
        OK(clsched_wait_all(scheduler));
    }
}

static void keep_job(void* user, const clsched_job* job) {
    OK(clsched_job_wait(job));
    OK(clsched_job_copy(job, (clsched_job**)user));
}

static void a_handler_gets_its_job(void) {
    clsched_task* task = scaling(2);
    clsched_job* job;
    clsched_job* kept = NULL;
    OK(clsched_parallel_for(scheduler, &all, task, NULL, &job));
    OK(clsched_job_on_done(job, keep_job, (void*)&kept));
    OK(clsched_job_release(job));
    OK(clsched_task_release(task));
    OK(clsched_wait_all(scheduler));
    OK(finish(kept));
}

enum { block = 1024, blocks = count / block };

typedef struct {
    int made;
    int sunk;
    /* A flag for each block, since several threads release them. */
    char released[blocks];
    /* The block at which the launch fails, and the one at which the source waits to be stopped. */
    int failing;
    int blocking;
    int unordered;
} Flow;

static int next_block(void* user, const clsched_stop* stop, void** item) {
    Flow* flow = user;
    for (int is_stopped = 0; flow->made == flow->blocking && !is_stopped;) {
        OK(clsched_stop_requested(stop, &is_stopped));
    }
    *item = flow->made < blocks ? x + (block * flow->made++) : NULL;
    return 0;
}

static int number_of(const void* item) {
    return (int)((const int*)item - x) / block;
}

static int launch_block(void* user, void* item, clsched_job** job) {
    const clsched_range range = {.dimensions = number_of(item) != ((Flow*)user)->failing,
                                 .global = {block}};
    clsched_task* task = task_for("scale");
    OK(clsched_task_add_int(task, 2));
    OK(clsched_task_add_array(task, item, block * sizeof(int), CLSCHED_INOUT));
    const clsched_result result = clsched_submit(scheduler, &range, task, NULL, job);
    OK(clsched_task_release(task));
    return (int)result;
}

static int sink_block(void* user, void* item) {
    Flow* flow = user;
    CHECK((number_of(item) == flow->sunk++ || flow->unordered) &&
          *(int*)item == 2 * block * number_of(item));
    return 0;
}

static void release_block(void* user, void* item) {
    ++((Flow*)user)->released[number_of(item)];
}

static clsched_job* start_stream(Flow* flow) {
    const clsched_stream_options options = {.source = next_block,
                                            .launch = launch_block,
                                            .sink = sink_block,
                                            .release = release_block,
                                            .user = flow,
                                            .window = 4,
                                            .unordered = flow->unordered};
    clsched_job* job;
    OK(clsched_stream(scheduler, &options, &job));
    return job;
}

static void check_released(const Flow* flow) {
    for (int i = 0; i < blocks; ++i) {
        CHECK(flow->released[i] == (i < flow->made));
    }
}

static void check_stream(int unordered) {
    Flow flow = {.failing = -1, .blocking = -1, .unordered = unordered};
    OK(finish(start_stream(&flow)));
    CHECK(flow.sunk == blocks && is_line(x, 2, 0));
    check_released(&flow);
}

static void a_stream_keeps_its_order(void) {
    check_stream(0);
}

static void an_unordered_stream_sinks_every_item(void) {
    check_stream(1);
}

static void a_stream_has_the_error_of_its_launch(void) {
    Flow flow = {.failing = 9, .blocking = -1};
    REFUSED(finish(start_stream(&flow)), "clsched_submit: dimensions must be");
    CHECK(flow.sunk == 9);
    check_released(&flow);
}

static void a_cancel_reaches_the_source(void) {
    for (int cancels_all = 0; cancels_all <= 1; ++cancels_all) {
        Flow flow = {.failing = -1, .blocking = 0};
        clsched_job* job = start_stream(&flow);
        clsched_status status;
        int ended;
        OK(clsched_job_wait_for(job, 0.01, &ended));
        OK(clsched_job_status(job, &status));
        CHECK(!ended && status == CLSCHED_JOB_RUNNING);
        OK(cancels_all ? clsched_cancel_all(scheduler) : clsched_job_cancel(job));
        FAILS(clsched_job_wait(job), CLSCHED_CANCELLED, "cancelled");
        OK(clsched_job_status(job, &status));
        CHECK(status == CLSCHED_JOB_CANCELLED && flow.sunk == 0);
        OK(clsched_job_release(job));
        check_released(&flow);
    }
}

void test_functions(void) {
    run_test(a_host_step_follows_a_kernel);
    run_test(a_twin_runs_on_the_host);
    run_test(a_function_fails_its_job);
    run_test(a_function_reduces);
    run_test(a_handler_gets_its_job);
    run_test(a_stream_keeps_its_order);
    run_test(an_unordered_stream_sinks_every_item);
    run_test(a_stream_has_the_error_of_its_launch);
    run_test(a_cancel_reaches_the_source);
}
