#include "support.h"

/* Any number is a value of an enum in C, and these tests pass wrong ones. */
/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange) */

static void null_is_refused(void) {
    clsched_task* task = scaling(2);
    clsched_task* made = task;
    clsched_program* own;
    clsched_buffer* buffer;
    clsched_job* job;
    REFUSED(clsched_scheduler_create(NULL, NULL), "clsched_scheduler_create: scheduler is null");
    REFUSED(clsched_program_create(NULL, "", &own), "source is null");
    REFUSED(clsched_program_create_with("", NULL, NULL, &own), "build_options is null");
    REFUSED(clsched_task_create(program, NULL, &made), "kernel is null");
    CHECK(made == NULL);
    REFUSED(clsched_task_create_host(NULL, NULL, &made), "function is null");
    REFUSED(clsched_task_add_int(NULL, 1), "task is null");
    REFUSED(clsched_task_add_array(task, NULL, 4, CLSCHED_IN), "data is null");
    REFUSED(clsched_task_add_value(task, NULL, 4), "value is null");
    REFUSED(clsched_task_then(task, NULL), "next is null");
    REFUSED(clsched_buffer_adopt(scheduler, NULL, &buffer), "memory is null");
    REFUSED(clsched_parallel_for(NULL, &all, task, NULL, &job), "scheduler is null");
    REFUSED(clsched_parallel_for(scheduler, NULL, task, NULL, &job), "range is null");
    CHECK(job == NULL);
    const clsched_job_options options = {.after_count = 1};
    REFUSED(clsched_submit(scheduler, &all, task, &options, &job), "after is null");
    const clsched_stream_options stream = {0};
    REFUSED(clsched_stream(scheduler, &stream, &job), "source is null");
    OK(clsched_job_release(NULL));
    OK(clsched_report_release(NULL));
    OK(clsched_scheduler_release(NULL));
    OK(run(&all, task));
    CHECK(is_line(x, 2, 0));
}

static void wrong_structs_are_refused(void) {
    clsched_scheduler* own;
    clsched_options options = {.reserved = {[15] = 1}};
    REFUSED(clsched_scheduler_create(&options, &own), "reserved part of a clsched_options");
    options = (clsched_options){.exec_queues = 65};
    REFUSED(clsched_scheduler_create(&options, &own), "exec_queues");
    options = (clsched_options){.retries = -2};
    REFUSED(clsched_scheduler_create(&options, &own), "retries");
    options = (clsched_options){.completion = (clsched_completion)3};
    REFUSED(clsched_scheduler_create(&options, &own), "3 is not a clsched_completion");
    options = (clsched_options){.devices = "no such device"};
    FAILS(clsched_scheduler_create(&options, &own), CLSCHED_NO_DEVICE, "no such device");

    clsched_range range = {.global = {count}};
    REFUSED(run(&range, scaling(2)), "dimensions must be 1, 2 or 3, but is 0");
    range.dimensions = 1;
    range.split = CLSCHED_SPLIT_Y;
    REFUSED(run(&range, scaling(2)), "cannot be split");
    range.reserved[0] = 1;
    REFUSED(run(&range, scaling(2)), "reserved part of a clsched_range");
    REFUSED(clsched_task_release((clsched_task*)program), "not a handle of the kind");
}

static void wrong_modifiers_are_refused(void) {
    const clsched_range first = {.dimensions = 1, .global = {1}};
    const int falling[] = {4, 0};
    clsched_task* task = task_for("scale");
    REFUSED(clsched_task_set_stride(task, 1), "not an array");
    REFUSED(clsched_task_add_array(task, x, sizeof x, (clsched_mode)-1), "not a clsched_mode");
    REFUSED(clsched_task_add_array(task, x, (size_t)-4, CLSCHED_IN), "negative");
    REFUSED(clsched_task_add_array(task, x, 2, CLSCHED_COUNTER), "4 or 8 bytes");
    REFUSED(clsched_task_add_value(task, x, 0), "0 bytes");
    REFUSED(clsched_task_add_local(task, 0), "at least 1");
    OK(clsched_task_add_int(task, 2));
    OK(clsched_task_add_array(task, &x[3], sizeof *x, CLSCHED_INOUT));
    REFUSED(clsched_task_set_halo(task, 1, 1), "must be CLSCHED_IN");
    REFUSED(clsched_task_set_stride(task, 0), "at least 1");
    REFUSED(clsched_task_set_element_size(task, 0), "at least 1");
    REFUSED(clsched_task_set_type(task, CLSCHED_DOUBLE), "not whole elements of 8");
    REFUSED(clsched_task_set_rows(task, falling, 2, CLSCHED_INT32), "");
    REFUSED(clsched_task_set_rows(task, falling, 2, CLSCHED_FLOAT), "integer");
    REFUSED(clsched_task_set_operation(task, CLSCHED_INT32, CLSCHED_SUM), "CLSCHED_REDUCTION");
    OK(run(&first, task));
    CHECK(x[3] == 6);
}

static clsched_task* scaling_as(clsched_mode mode) {
    clsched_task* task = task_for("scale");
    OK(clsched_task_add_int(task, 2));
    OK(clsched_task_add_array(task, x, sizeof x, mode));
    return task;
}

static void incomplete_arguments_are_refused(void) {
    clsched_task* task = scaling_as(CLSCHED_REDUCTION);
    REFUSED(clsched_task_set_operation(task, CLSCHED_FLOAT, CLSCHED_XOR), "only for integers");
    REFUSED(clsched_task_set_operation(task, CLSCHED_INT8, CLSCHED_SUM), "4 or 8 bytes");
    REFUSED(run(&all, task), "kernel 'scale', argument 2: a reduction needs an operation");
    REFUSED(run(&all, scaling_as(CLSCHED_APPEND)), "needs a counter");
}

static void jobs_report_what_the_kernel_refuses(void) {
    const double wide = 2;
    const clsched_job_options options = {.label = "my label"};
    clsched_job* job;
    clsched_status status;
    clsched_task* task = task_for("scale");
    OK(clsched_task_add_value(task, &wide, sizeof wide));
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_INOUT));
    OK(clsched_parallel_for(scheduler, &all, task, &options, &job));
    REFUSED(clsched_job_wait(job), "my label");
    OK(clsched_job_status(job, &status));
    CHECK(status == CLSCHED_JOB_FAILED);
    OK(clsched_job_release(job));
    OK(clsched_task_release(task));

    task = scaling_as(CLSCHED_INOUT);
    OK(clsched_task_set_type(task, CLSCHED_FLOAT));
    REFUSED(run(&all, task), "floats");
    REFUSED(run(&all, scaling_as(CLSCHED_AUTO_CONST)), "scale");
    task = task_for("unknown");
    OK(clsched_submit(scheduler, &all, task, NULL, NULL));
    REFUSED(clsched_wait_all(scheduler), "unknown");
    OK(clsched_task_release(task));
    CHECK(is_line(x, 1, 0));
}

static void sizes_and_files_are_checked(void) {
    clsched_program* own;
    clsched_buffer* buffer;
    REFUSED(clsched_program_from_file(KERNELS ".missing", NULL, &own), ".missing");
    CHECK(clsched_buffer_create(scheduler, NULL, SIZE_MAX, &buffer) != CLSCHED_OK);
    CHECK(buffer == NULL);
}

void test_mistakes(void) {
    run_test(null_is_refused);
    run_test(wrong_structs_are_refused);
    run_test(wrong_modifiers_are_refused);
    run_test(incomplete_arguments_are_refused);
    run_test(jobs_report_what_the_kernel_refuses);
    run_test(sizes_and_files_are_checked);
}

/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */
