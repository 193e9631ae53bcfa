/* The application's own OpenCL objects, and builds that depend on the device. */

#include "support.h"

#include <CL/cl.h>
#include <string.h>

static void devices_are_described(void) {
    clsched_device_list* list;
    cl_uint units;
    int has;
    OK(clsched_scheduler_devices(scheduler, &list));
    const clsched_device_info* device = list->devices[0];
    CHECK(!clGetDeviceInfo(device->id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    CHECK(device->compute_units == units && device->largest_group > 0 && device->local_bytes > 0);
    CHECK(device->largest_allocation > 0 && *device->driver_version);
    OK(clsched_device_has(device, "cl_khr_byte_addressable_store", &has));
    CHECK(has);
    OK(clsched_device_has(device, "cl_khr_byte", &has));
    CHECK(!has);
    OK(clsched_device_list_release(list));
}

static const char* factor_for(void* user, const clsched_device_info* device) {
    return device->index == 0 ? "-DFACTOR=2" : user;
}

static void each_device_has_its_options(void) {
    clsched_program* own;
    clsched_task* task;
    OK(clsched_program_from_file_with(KERNELS, factor_for, "-DFACTOR=3", &own));
    OK(clsched_task_create(own, "scale", &task));
    OK(clsched_task_add_int(task, 1));
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_AUTO));
    for (int device = 0; device < 2; ++device) {
        const clsched_job_options options = {.devices = device ? "1" : "0"};
        OK(clsched_parallel_for(scheduler, &all, task, &options, NULL));
        OK(clsched_wait_all(scheduler));
        CHECK(is_line(x, device ? 6 : 2, 0));
    }
    OK(clsched_task_release(task));
    OK(clsched_program_release(own));
}

static void builds_have_logs(void) {
    const char* source = "kernel void k(global int* x) { *x = FACTOR; }";
    clsched_program* own;
    clsched_build_report* report;
    OK(clsched_program_create_with(source, factor_for, "", &own));
    OK(clsched_build(scheduler, own, 1, &report));
    CHECK(report->count >= 2 && report->devices[0]->built && !report->devices[1]->built);
    CHECK(strstr(report->devices[1]->log, "FACTOR") != NULL);
    OK(clsched_build_report_release(report));
    OK(clsched_program_release(own));

    OK(clsched_program_create_with(source, factor_for, NULL, &own));
    FAILS(clsched_build(scheduler, own, 1, &report), CLSCHED_CALLBACK_FAILED, "returned null");
    OK(clsched_program_release(own));
}

static void objects_are_shared(void) {
    clsched_device_list* list;
    OK(clsched_scheduler_devices(scheduler, &list));
    cl_device_id device = list->devices[0]->id;
    OK(clsched_device_list_release(list));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
    cl_event start = clCreateUserEvent(context, NULL);
    const clsched_options options = {.contexts = &context, .context_count = 1};
    OK(clsched_scheduler_release(scheduler));
    OK(clsched_scheduler_create(&options, &scheduler));

    const clsched_job_options after = {.after = &start, .after_count = 1};
    clsched_buffer* buffer;
    clsched_job* job;
    clsched_status status;
    cl_event end;
    OK(clsched_buffer_adopt(scheduler, memory, &buffer));
    clsched_task* task = task_for("scale");
    OK(clsched_task_add_int(task, 7));
    OK(clsched_task_add_buffer(task, buffer, CLSCHED_AUTO));
    OK(clsched_parallel_for(scheduler, &all, task, &after, &job));
    OK(clsched_job_event(job, context, &end));
    OK(clsched_job_status(job, &status));
    CHECK(status == CLSCHED_JOB_QUEUED);
    CHECK(clSetUserEventStatus(start, CL_COMPLETE) == CL_SUCCESS);
    CHECK(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof y, y, 1, &end, NULL) == CL_SUCCESS);
    CHECK(is_line(y, 7, 0));

    OK(finish(job));
    OK(clsched_task_release(task));
    OK(clsched_buffer_release(buffer));
    clReleaseEvent(start);
    clReleaseEvent(end);
    clReleaseMemObject(memory);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

void test_embedding(void) {
    run_test(devices_are_described);
    run_test(each_device_has_its_options);
    run_test(builds_have_logs);
    run_test(objects_are_shared);
}
