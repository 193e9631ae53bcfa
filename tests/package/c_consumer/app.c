/* Fails unless the library runs a job from C, and finds its analyser. */

#include <clsched/clsched.h>

#include <stdio.h>
#include <string.h>

enum { n = 100000 };

static float x[n];
static float y[n];

int main(void) {
    const char* source = "kernel void saxpy(float a, global const float* x, global float* y) {"
                         "    y[get_global_id(0)] += a * x[get_global_id(0)]; }";
    const float a = 2;
    for (int i = 0; i < n; ++i) {
        x[i] = (float)i;
        y[i] = 1;
    }

    clsched_scheduler* s;
    clsched_program* p;
    clsched_task* t;
    clsched_job* job;
    clsched_scheduler_create(NULL, &s);
    clsched_program_create(source, "", &p);
    clsched_task_create(p, "saxpy", &t);
    clsched_task_add_value(t, &a, sizeof a);
    clsched_task_add_array(t, x, n * sizeof *x, CLSCHED_IN);
    clsched_task_add_array(t, y, n * sizeof *y, CLSCHED_AUTO);
    clsched_range range = {.dimensions = 1, .global = {n}};
    clsched_parallel_for(s, &range, t, NULL, &job);
    if (clsched_job_wait(job) != 0) {
        puts(clsched_last_error());
    }

    char* plan;
    int is_right = clsched_explain(s, &range, t, &plan) == 0 && strstr(plan, "inout(y)") != NULL;
    for (int i = 0; i < n; ++i) {
        is_right &= y[i] == (float)((2 * i) + 1);
    }
    clsched_text_release(plan);
    clsched_job_release(job);
    clsched_task_release(t);
    clsched_program_release(p);
    clsched_scheduler_release(s);
    return !is_right;
}
