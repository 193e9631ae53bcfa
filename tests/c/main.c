/* Tests the C API from C. Usage: capi_tests GROUP */

#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

clsched_scheduler* scheduler;
clsched_program* program;
int x[count];
int y[count];
const clsched_range all = {.dimensions = 1, .global = {count}};

void check(int holds, const char* what, const char* file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: %s\nThe last error: %s\n", file, line, what, clsched_last_error());
        _Exit(1);
    }
}

int has_failed(clsched_result result, clsched_result expected, const char* words) {
    return result == expected && strstr(clsched_last_error(), words) != NULL;
}

void run_test(void (*test)(void)) {
    for (int i = 0; i < count; ++i) {
        x[i] = i;
        y[i] = 0;
    }
    OK(clsched_scheduler_create(NULL, &scheduler));
    test();
    OK(clsched_wait_all(scheduler));
    OK(clsched_scheduler_release(scheduler));
}

clsched_task* task_for(const char* kernel) {
    clsched_task* task;
    OK(clsched_task_create(program, kernel, &task));
    return task;
}

clsched_task* scaling(int factor) {
    clsched_task* task = task_for("scale");
    OK(clsched_task_add_value(task, &factor, sizeof factor));
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_AUTO));
    return task;
}

clsched_result finish(clsched_job* job) {
    const clsched_result result = clsched_job_wait(job);
    OK(clsched_job_release(job));
    return result;
}

clsched_result run(const clsched_range* range, clsched_task* task) {
    clsched_job* job;
    const clsched_result result = clsched_parallel_for(scheduler, range, task, NULL, &job);
    OK(clsched_task_release(task));
    return result == CLSCHED_OK ? finish(job) : result;
}

int is_line(const int* values, int slope, int offset) {
    int holds = 1;
    for (int i = 0; i < count; ++i) {
        holds &= values[i] == (slope * i) + offset;
    }
    return holds;
}

/* The thread's own variables have been destroyed by now. */
static void fail_at_exit(void) {
    REFUSED(clsched_job_wait(NULL), "job is null");
}

int main(int argc, char** argv) {
    static const struct {
        const char* name;
        void (*run)(void);
    } groups[] = {{"Arguments", test_arguments},
                  {"Embedding", test_embedding},
                  {"Functions", test_functions},
                  {"Jobs", test_jobs},
                  {"Mistakes", test_mistakes}};
    CHECK(strcmp(clsched_last_error(), "") == 0);
    CHECK(atexit(fail_at_exit) == 0);
    for (size_t i = 0; argc == 2 && i < sizeof groups / sizeof *groups; ++i) {
        if (strcmp(argv[1], groups[i].name) == 0) {
            OK(clsched_program_from_file(KERNELS, NULL, &program));
            groups[i].run();
            OK(clsched_program_release(program));
            return 0;
        }
    }
    fputs("Usage: capi_tests GROUP\n", stderr);
    return 2;
}
