/* Devices, options, jobs and memory. */

#include "support.h"

#include <stdio.h>
#include <string.h>

static void devices_are_listed(void) {
    clsched_device_list* list;
    OK(clsched_devices(NULL, &list));
    CHECK(list->count >= 2);
    for (size_t i = 0; i < list->count; ++i) {
        const clsched_device_info* device = list->devices[i];
        CHECK(*device->name && *device->vendor && *device->platform && device->memory_bytes > 0);
    }
    OK(clsched_device_list_release(list));
    OK(clsched_devices("no such device", &list));
    CHECK(list->count == 0);
    OK(clsched_device_list_release(list));
}

static void options_apply(void) {
    const clsched_options options = {.devices = "1",
                                     .exec_queues = 2,
                                     .retries = CLSCHED_NO_RETRIES,
                                     .hang_timeout = 200,
                                     .memory_limit = sizeof x / 2,
                                     .completion = CLSCHED_COMPLETION_POLL};
    clsched_device_list* list;
    clsched_job* job;
    OK(clsched_scheduler_release(scheduler));
    OK(clsched_scheduler_create(&options, &scheduler));
    OK(clsched_scheduler_devices(scheduler, &list));
    CHECK(list->count == 1 && list->devices[0]->index == 1);
    OK(clsched_device_list_release(list));
    OK(run(&all, scaling(2)));
    CHECK(is_line(x, 2, 0));
    clsched_task* task = scaling(2);
    OK(clsched_submit(scheduler, &all, task, NULL, &job));
    FAILS(finish(job), CLSCHED_OUT_OF_MEMORY, "");
    OK(clsched_task_release(task));
}

static void each_device_is_reported(void) {
    clsched_task* task = scaling(2);
    for (size_t device = 0; device < 2; ++device) {
        const clsched_job_options options = {.priority = 1, .devices = device ? "1" : "0"};
        clsched_job* job;
        clsched_report* report;
        clsched_status status;
        double progress;
        int ended;
        OK(clsched_parallel_for(scheduler, &all, task, &options, &job));
        OK(clsched_job_wait_for(job, 200, &ended));
        OK(clsched_job_status(job, &status));
        OK(clsched_job_progress(job, &progress));
        CHECK(ended && status == CLSCHED_JOB_DONE && progress == 1);
        OK(clsched_job_report(job, &report));
        OK(clsched_job_release(job));
        const clsched_device_report* own = report->devices[device];
        CHECK(own->items == count && own->bytes_up == sizeof x && own->bytes_down == sizeof x);
        CHECK(*own->name && !*own->note && !*report->note && report->host->items == 0);
        CHECK(report->count >= 2 && report->devices[1 - device]->items == 0);
        OK(clsched_report_release(report));
    }
    OK(clsched_task_release(task));
    CHECK(is_line(x, 4, 0));

    clsched_totals* totals;
    OK(clsched_scheduler_totals(scheduler, &totals));
    CHECK(totals->devices[0]->items == count && totals->devices[1]->items == count);
    CHECK(!totals->devices[0]->retired && totals->host->items == 0);
    OK(clsched_totals_release(totals));
}

static void steps_have_their_own_ranges(void) {
    const clsched_range first = {.dimensions = 1, .global = {3}};
    clsched_task* task = scaling(2);
    clsched_task* next;
    OK(clsched_task_copy(task, &next));
    OK(clsched_task_over(task, &first));
    OK(clsched_task_then(task, next));
    OK(clsched_task_over(task, &all));
    OK(clsched_submit(scheduler, NULL, task, NULL, NULL));
    OK(clsched_task_release(task));
    OK(clsched_task_release(next));
    OK(clsched_wait_all(scheduler));
    CHECK(x[2] == 8 && x[3] == 6 && x[count - 1] == 2 * (count - 1));
}

static void programs_take_text_and_options(void) {
    clsched_program* own;
    clsched_task* task;
    OK(clsched_program_create("kernel void k(global int* x) { x[get_global_id(0)] += STEP; }",
                              "-DSTEP=6", &own));
    OK(clsched_task_create(own, "k", &task));
    OK(clsched_program_release(own));
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_AUTO));
    OK(run(&all, task));
    CHECK(is_line(x, 1, 6));
}

static void buffers_keep_their_data(void) {
    const clsched_range half = {.dimensions = 1, .global = {count / 2}};
    clsched_buffer* from;
    clsched_buffer* to;
    clsched_buffer* view;
    clsched_job* job;
    size_t bytes;
    OK(clsched_buffer_create(scheduler, x, sizeof x, &from));
    OK(clsched_buffer_create(scheduler, NULL, sizeof x, &to));
    OK(clsched_buffer_view(to, sizeof x / 2, sizeof x / 2, &view));
    OK(clsched_buffer_size(view, &bytes));
    CHECK(bytes == sizeof x / 2);
    clsched_task* task = task_for("copy");
    OK(clsched_task_add_buffer(task, from, CLSCHED_AUTO));
    OK(clsched_task_add_buffer(task, view, CLSCHED_OUT));
    OK(clsched_buffer_release(from));
    OK(run(&half, task));
    OK(clsched_buffer_checkpoint(to, &job));
    OK(finish(job));
    OK(clsched_buffer_read(to, y, sizeof y));
    for (int i = 0; i < count; ++i) {
        CHECK(y[i] == (i < count / 2 ? 0 : i - (count / 2)));
    }
    REFUSED(clsched_buffer_read(view, y, sizeof y), "cannot read");
    REFUSED(clsched_buffer_write(to, NULL, sizeof y), "data is null");
    REFUSED(clsched_buffer_view(to, 1, sizeof x, &from), "does not fit");
    OK(clsched_buffer_write(to, x, sizeof x));
    OK(clsched_scheduler_release(scheduler));
    OK(clsched_buffer_read(to, y, sizeof y));
    CHECK(is_line(y, 1, 0));
    OK(clsched_buffer_release(to));
    OK(clsched_buffer_release(view));
    OK(clsched_scheduler_create(NULL, &scheduler));
}

static void memory_is_pinned(void) {
    clsched_pin* fresh;
    clsched_pin* own;
    void* data;
    OK(clsched_pin_allocate(scheduler, sizeof x, &data, &fresh));
    OK(clsched_pin_create(scheduler, x, sizeof x, &own));
    CHECK(is_line(data, 0, 0));
    clsched_task* task = task_for("copy");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_add_array(task, data, sizeof x, CLSCHED_OUT));
    OK(run(&all, task));
    CHECK(is_line(data, 1, 0));
    OK(clsched_pin_release(fresh));
    OK(clsched_pin_release(own));
}

static void a_check_finds_a_missing_halo(void) {
    const clsched_options options = {.check = 1};
    OK(clsched_scheduler_release(scheduler));
    OK(clsched_scheduler_create(&options, &scheduler));
    clsched_task* task = task_for("neighbours");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_OUT));
    REFUSED(run(&all, task), "slice");

    uint32_t bins[16] = {0};
    task = task_for("histogram");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_AUTO));
    OK(clsched_task_add_array(task, bins, sizeof bins, CLSCHED_AUTO));
    OK(run(&all, task));
    CHECK(bins[0] == count / 16 && bins[15] == count / 16);
}

static void a_trace_is_written(void) {
    const clsched_options options = {.trace = "trace from C é.json"};
    static char text[1 << 20];
    OK(clsched_scheduler_release(scheduler));
    OK(clsched_scheduler_create(&options, &scheduler));
    OK(run(&all, scaling(2)));
    OK(clsched_scheduler_release(scheduler));
    FILE* file = fopen(options.trace, "rb");
    CHECK(file != NULL);
    if (file != NULL) {
        CHECK(fread(text, 1, sizeof text - 1, file) > 0);
        CHECK(fclose(file) == 0);
    }
    CHECK(strstr(text, "\"scale\"") != NULL && remove(options.trace) == 0);
    OK(clsched_scheduler_create(NULL, &scheduler));
}

void test_jobs(void) {
    run_test(devices_are_listed);
    run_test(options_apply);
    run_test(a_check_finds_a_missing_halo);
    run_test(each_device_is_reported);
    run_test(steps_have_their_own_ranges);
    run_test(programs_take_text_and_options);
    run_test(buffers_keep_their_data);
    run_test(memory_is_pinned);
    run_test(a_trace_is_written);
}
