#pragma once

#include <clsched/clsched.h>

enum { count = 1 << 16 };

/* Made anew for each test. `x` starts as 0, 1, 2 and so on, and `y` as zeros. */
extern clsched_scheduler* scheduler;
extern clsched_program* program;
extern int x[count];
extern int y[count];
extern const clsched_range all;

void check(int holds, const char* what, const char* file, int line);
int has_failed(clsched_result result, clsched_result expected, const char* words);

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) check((call) == CLSCHED_OK, #call, __FILE__, __LINE__)
#define FAILS(call, code, words) check(has_failed((call), code, words), #call, __FILE__, __LINE__)
#define REFUSED(call, words) FAILS(call, CLSCHED_INVALID_ARGUMENT, words)

void run_test(void (*test)(void));

clsched_task* task_for(const char* kernel);
/* `scale`, on all of `x`. */
clsched_task* scaling(int factor);
/* Waits, and releases the job. */
clsched_result finish(clsched_job* job);
/* Splits the task, waits, and releases it. */
clsched_result run(const clsched_range* range, clsched_task* task);
/* Whether element i is `slope * i + offset`, for each of `count`. */
int is_line(const int* values, int slope, int offset);

void test_arguments(void);
void test_embedding(void);
void test_functions(void);
void test_jobs(void);
void test_mistakes(void);
