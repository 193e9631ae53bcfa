/* The C API, for C99 and later and for other languages' bindings. docs/c.md is its manual.
 *
 * A call returns 0 or an error code, and then leaves null in the handle that it was to make.
 * Releasing null does nothing. Any thread may use any handle, but a task must not be in use while
 * it is changed. Strings, values and structs are copied by the call that takes them.
 *
 * In a struct that the application fills, zero is always the default and `reserved` must be zero.
 * A struct that the library hands out may grow at its end, and so is only reached by pointer.
 *
 * A callback runs on the scheduler's threads, and gets the `user` pointer that came with it. If it
 * returns an `int`, anything but 0 fails its job. */

#ifndef CLSCHED_CLSCHED_H
#define CLSCHED_CLSCHED_H

/* NOLINTBEGIN(modernize-*, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): it is C. */

#include <clsched/detail/export.hpp>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
/* As in C, an enum may then hold any number, which the library can refuse. */
#define CLSCHED_OPEN : unsigned
extern "C" {
#else
#define CLSCHED_OPEN
#endif

/* What OpenCL's handles point to. They are named here so that no OpenCL header is needed. */
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
struct _cl_mem;

typedef struct clsched_buffer clsched_buffer;
typedef struct clsched_job clsched_job;
typedef struct clsched_pin clsched_pin;
typedef struct clsched_program clsched_program;
typedef struct clsched_scheduler clsched_scheduler;
typedef struct clsched_scratch clsched_scratch;
typedef struct clsched_stop clsched_stop;
typedef struct clsched_task clsched_task;

/* Errors */

/** Those below 100 are the values of `clsched::errc`. */
typedef enum clsched_result CLSCHED_OPEN {
    CLSCHED_OK = 0,
    CLSCHED_INVALID_ARGUMENT = 1,
    CLSCHED_NO_DEVICE = 2,
    CLSCHED_BUILD_FAILED = 3,
    CLSCHED_OUT_OF_MEMORY = 4,
    CLSCHED_DEVICE_FAILED = 5,
    CLSCHED_DATA_LOST = 6,
    CLSCHED_CANCELLED = 7,
    CLSCHED_WOULD_DEADLOCK = 8,
    /** A callback has returned an error of its own. */
    CLSCHED_CALLBACK_FAILED = 100,
    /** Anything else, such as an exception from a callback that is written in C++. */
    CLSCHED_UNEXPECTED = 101,
} clsched_result;

/** The cause and the remedy of this thread's last error, or "". It lasts until the next one. */
CLSCHED_API const char* clsched_last_error(void);

/* Devices */

typedef enum clsched_device_type CLSCHED_OPEN {
    CLSCHED_GPU = 0,
    CLSCHED_CPU = 1,
    CLSCHED_ACCELERATOR = 2,
} clsched_device_type;

typedef struct clsched_device_info {
    /** What a filter calls this device. It is the same under every filter. */
    size_t index;
    const char* name;
    const char* vendor;
    const char* platform;
    const char* driver_version;
    /** Separated by spaces. */
    const char* extensions;
    struct _cl_device_id* id;
    uint64_t memory_bytes;
    uint64_t compute_units;
    /** The most work-items in a work-group. */
    uint64_t largest_group;
    uint64_t local_bytes;
    uint64_t largest_allocation;
    clsched_device_type type;
} clsched_device_info;

typedef struct clsched_device_list {
    size_t count;
    const clsched_device_info* const* devices;
} clsched_device_list;

/** The usable devices that match `filter`, which may be none. Null is "all". */
CLSCHED_API clsched_result clsched_devices(const char* filter, clsched_device_list** list);
CLSCHED_API clsched_result clsched_device_list_release(clsched_device_list* list);
CLSCHED_API clsched_result clsched_device_has(const clsched_device_info* device,
                                              const char* extension, int* has);

/* Schedulers */

typedef enum clsched_completion CLSCHED_OPEN {
    CLSCHED_COMPLETION_AUTOMATIC = 0,
    CLSCHED_COMPLETION_CALLBACK = 1,
    CLSCHED_COMPLETION_POLL = 2,
} clsched_completion;

typedef enum clsched_device_event_kind CLSCHED_OPEN {
    CLSCHED_RETIRED = 0,
    CLSCHED_REJOINED = 1,
} clsched_device_event_kind;

typedef struct clsched_device_event {
    clsched_device_event_kind kind;
    const clsched_device_info* device;
    /** The failure that retired it. */
    const char* reason;
} clsched_device_event;

/** For `retries`, where zero is the default. */
#define CLSCHED_NO_RETRIES (-1)

typedef struct clsched_options {
    /** A filter. Left empty, `CLSCHED_DEVICES` decides, and without that every device is used. */
    const char* devices;
    /** How many kernels a device may run side by side, up to 64. The default is 1. */
    int exec_queues;
    /** How often a chunk may run again after a device failed on it. The default is 3. */
    int retries;
    /** A device that has work and finishes nothing for so many seconds is abandoned. */
    double hang_timeout;
    /** The most bytes to allocate on each device. */
    uint64_t memory_limit;
    /** The path of a trace to write. Left empty, `CLSCHED_TRACE` decides. */
    const char* trace;
    /** Tests that each `clsched_parallel_for` stays inside its slices before running it. Slow. */
    int check;
    clsched_completion completion;
    /** Gets one event at a time, in order. The event lasts until it returns. */
    void (*on_device_event)(void* user, const clsched_device_event* event);
    void* user;
    /** The application's. Their devices are used through them. */
    struct _cl_context* const* contexts;
    size_t context_count;
    uint64_t reserved[16];
} clsched_options;

/** `options` may be null. */
CLSCHED_API clsched_result clsched_scheduler_create(const clsched_options* options,
                                                    clsched_scheduler** scheduler);
/** Waits for every job and callback, and reports no failure of theirs. */
CLSCHED_API clsched_result clsched_scheduler_release(clsched_scheduler* scheduler);
CLSCHED_API clsched_result clsched_scheduler_devices(const clsched_scheduler* scheduler,
                                                     clsched_device_list** list);
/** Waits for every job and handler, then returns the first failure that no wait has returned. */
CLSCHED_API clsched_result clsched_wait_all(clsched_scheduler* scheduler);
/** Asks every job and stream to stop, and returns at once. */
CLSCHED_API clsched_result clsched_cancel_all(clsched_scheduler* scheduler);

/** What a device has done since its scheduler was made. */
typedef struct clsched_device_totals {
    const char* name;
    uint64_t items;
    uint64_t chunks;
    uint64_t failures;
    uint64_t bytes_up;
    uint64_t bytes_down;
    /** The seconds for which it has had work. */
    double busy;
    /** It is out of service now. */
    int retired;
} clsched_device_totals;

typedef struct clsched_totals {
    /** One for each of the scheduler's devices, in their order. */
    size_t count;
    const clsched_device_totals* const* devices;
    const clsched_device_totals* host;
} clsched_totals;

CLSCHED_API clsched_result clsched_scheduler_totals(const clsched_scheduler* scheduler,
                                                    clsched_totals** totals);
CLSCHED_API clsched_result clsched_totals_release(clsched_totals* totals);

/* Programs. They belong to no scheduler, and their tasks keep them alive. */

/** Gives a device's build options, which are copied at once, or null for a failure. It is called
 * once for each device, by the first call that gives the program to a scheduler which has it. */
typedef const char* (*clsched_options_function)(void* user, const clsched_device_info* device);

/** `build_options` may be null. */
CLSCHED_API clsched_result clsched_program_create(const char* source, const char* build_options,
                                                  clsched_program** program);
CLSCHED_API clsched_result clsched_program_create_with(const char* source,
                                                       clsched_options_function build_options,
                                                       void* user, clsched_program** program);
/** Reads the file, and the files that it includes from beside it, now. */
CLSCHED_API clsched_result clsched_program_from_file(const char* path, const char* build_options,
                                                     clsched_program** program);
CLSCHED_API clsched_result clsched_program_from_file_with(const char* path,
                                                          clsched_options_function build_options,
                                                          void* user, clsched_program** program);
CLSCHED_API clsched_result clsched_program_release(clsched_program* program);

typedef struct clsched_device_build {
    const char* name;
    /** The compiler's errors or warnings, or why the device is out of service. */
    const char* log;
    int built;
} clsched_device_build;

typedef struct clsched_build_report {
    /** One for each of the scheduler's devices, in their order. */
    size_t count;
    const clsched_device_build* const* devices;
} clsched_build_report;

/** Builds and analyses the program now, for ranges of so many dimensions, and waits for that. A
 * build that fails is no error here: the report has its log. */
CLSCHED_API clsched_result clsched_build(clsched_scheduler* scheduler,
                                         const clsched_program* program, unsigned dimensions,
                                         clsched_build_report** report);
CLSCHED_API clsched_result clsched_build_report_release(clsched_build_report* report);

/* Ranges */

typedef enum clsched_split CLSCHED_OPEN {
    CLSCHED_SPLIT_AUTOMATIC = 0,
    CLSCHED_SPLIT_X = 1,
    CLSCHED_SPLIT_Y = 2,
    CLSCHED_SPLIT_Z = 3,
} clsched_split;

/** Entries beyond `dimensions` are not read. */
typedef struct clsched_range {
    /** From 1 to 3. */
    unsigned dimensions;
    size_t global[3];
    /** The work-group size. All zero leaves it open; otherwise a zero is 1. */
    size_t local[3];
    size_t offset[3];
    /** Rounds the launch up to whole work-groups, for a kernel that checks its own bounds. */
    int padded;
    /** The dimension along which `clsched_parallel_for` cuts it. */
    clsched_split split;
    uint64_t reserved[4];
} clsched_range;

/* Buffers and pinned memory. Both may outlive their scheduler. */

/** Data that stays on the devices between jobs: a copy of `data`, or zeros if that is null. */
CLSCHED_API clsched_result clsched_buffer_create(clsched_scheduler* scheduler, const void* data,
                                                 size_t bytes, clsched_buffer** buffer);
/** A buffer whose home is this `cl_mem` of one of the scheduler's `contexts`, which it retains. */
CLSCHED_API clsched_result clsched_buffer_adopt(clsched_scheduler* scheduler,
                                                struct _cl_mem* memory, clsched_buffer** buffer);
/** Another handle, to some of the same bytes. A job that uses it depends only on those. */
CLSCHED_API clsched_result clsched_buffer_view(const clsched_buffer* buffer, size_t first,
                                               size_t bytes, clsched_buffer** view);
CLSCHED_API clsched_result clsched_buffer_size(const clsched_buffer* buffer, size_t* bytes);
/** Waits for the jobs that write it, and copies all of it. `bytes` is its size. */
CLSCHED_API clsched_result clsched_buffer_read(const clsched_buffer* buffer, void* data,
                                               size_t bytes);
/** Waits for the jobs that use it, and replaces all of it. `bytes` is its size. */
CLSCHED_API clsched_result clsched_buffer_write(clsched_buffer* buffer, const void* data,
                                                size_t bytes);
/** Starts to copy it to the host, so that it survives its devices. `job` may be null. */
CLSCHED_API clsched_result clsched_buffer_checkpoint(const clsched_buffer* buffer,
                                                     clsched_job** job);
/** Its views, tasks and jobs keep the data alive. */
CLSCHED_API clsched_result clsched_buffer_release(clsched_buffer* buffer);

/** Zeroed memory that devices transfer directly. It lasts until `pin` is released. */
CLSCHED_API clsched_result clsched_pin_allocate(clsched_scheduler* scheduler, size_t bytes,
                                                void** data, clsched_pin** pin);
/** Pins the application's memory where it is. That must outlive `pin`. */
CLSCHED_API clsched_result clsched_pin_create(clsched_scheduler* scheduler, const void* data,
                                              size_t bytes, clsched_pin** pin);
CLSCHED_API clsched_result clsched_pin_release(clsched_pin* pin);

/* Tasks. A job takes a copy, so a task may be changed or released once it has been submitted. */

/** What a host step or a twin is to do. It lasts until that returns. */
typedef struct clsched_call {
    /** The indices [begin, end) of the range's split dimension. */
    size_t begin;
    size_t end;
    size_t count;
    /** The address of each value, which is read-only, and of the start of each array. */
    void* const* arguments;
    /** The size of each. */
    const size_t* bytes;
} clsched_call;

/** Several threads may be running it, each for a chunk of its own. */
typedef int (*clsched_host_function)(void* user, const clsched_call* call);

/** A task of one step, with no arguments yet. Its first job reports a name that is unknown. */
CLSCHED_API clsched_result clsched_task_create(const clsched_program* program, const char* kernel,
                                               clsched_task** task);
/** The same for a step that runs on the host's threads. */
CLSCHED_API clsched_result clsched_task_create_host(clsched_host_function function, void* user,
                                                    clsched_task** task);
CLSCHED_API clsched_result clsched_task_copy(const clsched_task* task, clsched_task** copy);
CLSCHED_API clsched_result clsched_task_release(clsched_task* task);
/** Adds copies of the steps of `next`, which then run after the task's own on the same device. */
CLSCHED_API clsched_result clsched_task_then(clsched_task* task, const clsched_task* next);
/** Gives this range to each step that has none yet. Only for `clsched_submit`. */
CLSCHED_API clsched_result clsched_task_over(clsched_task* task, const clsched_range* range);
/** `twin` does on the host what the kernel of the last step does on a device. */
CLSCHED_API clsched_result clsched_task_set_twin(clsched_task* task, clsched_host_function twin,
                                                 void* user);
/** Takes away the arguments of the last step, so that it can be given others. */
CLSCHED_API clsched_result clsched_task_clear(clsched_task* task);

/* Each of these gives the last step its next argument. */

typedef enum clsched_mode CLSCHED_OPEN {
    /** A bare array: what happens to it is found from the kernel. */
    CLSCHED_AUTO = 0,
    CLSCHED_IN = 1,
    CLSCHED_OUT = 2,
    CLSCHED_INOUT = 3,
    /** Read-only, and complete on every device. */
    CLSCHED_WHOLE = 4,
    /** Complete on every device. What each chunk has changed is merged. */
    CLSCHED_SHARED = 5,
    /** Private to each chunk. It needs `clsched_task_set_operation` or `_set_reducer`. */
    CLSCHED_REDUCTION = 6,
    /** Filled at the positions that the kernel takes from a counter. */
    CLSCHED_APPEND = 7,
    /** One integer of 4 or 8 bytes, which counts for an append. */
    CLSCHED_COUNTER = 8,
    /** A bare array that must not be written. */
    CLSCHED_AUTO_CONST = 9,
} clsched_mode;

typedef enum clsched_addressing CLSCHED_OPEN {
    CLSCHED_ADDRESS_CLAMP_TO_EDGE = 0,
    CLSCHED_ADDRESS_NONE = 1,
    CLSCHED_ADDRESS_CLAMP = 2,
    /** This and the next need normalized coordinates. */
    CLSCHED_ADDRESS_REPEAT = 3,
    CLSCHED_ADDRESS_MIRRORED_REPEAT = 4,
} clsched_addressing;

typedef enum clsched_filter CLSCHED_OPEN {
    CLSCHED_FILTER_NEAREST = 0,
    CLSCHED_FILTER_LINEAR = 1,
} clsched_filter;

/** The parameter's very bytes, as for `clSetKernelArg`. */
CLSCHED_API clsched_result clsched_task_add_value(clsched_task* task, const void* value,
                                                  size_t bytes);
/** These three are converted to the parameter's type, and refused if it cannot hold them. */
CLSCHED_API clsched_result clsched_task_add_int(clsched_task* task, int64_t value);
CLSCHED_API clsched_result clsched_task_add_uint(clsched_task* task, uint64_t value);
CLSCHED_API clsched_result clsched_task_add_real(clsched_task* task, double value);
/** A job borrows the memory until it ends, and writes it if `mode` allows that. */
CLSCHED_API clsched_result clsched_task_add_array(clsched_task* task, const void* data,
                                                  size_t bytes, clsched_mode mode);
CLSCHED_API clsched_result clsched_task_add_buffer(clsched_task* task, const clsched_buffer* buffer,
                                                   clsched_mode mode);
CLSCHED_API clsched_result clsched_task_add_scratch(clsched_task* task,
                                                    const clsched_scratch* scratch);
/** Work-group memory, for a `local` pointer. */
CLSCHED_API clsched_result clsched_task_add_local(clsched_task* task, size_t bytes);
CLSCHED_API clsched_result clsched_task_add_null(clsched_task* task);
CLSCHED_API clsched_result clsched_task_add_sampler(clsched_task* task, int normalized,
                                                    clsched_addressing addressing,
                                                    clsched_filter filter);

/** Names device-only memory that the steps of a task share. `bytes` is for the whole job. */
CLSCHED_API clsched_result clsched_scratch_create(size_t bytes, clsched_scratch** scratch);
CLSCHED_API clsched_result clsched_scratch_release(clsched_scratch* scratch);

/* Each of these modifies the last argument, which is an array, a buffer or scratch. They count its
 * elements, which are bytes unless it has a type or an element size. Their order is free. */

typedef enum clsched_type CLSCHED_OPEN {
    CLSCHED_BYTE = 0,
    CLSCHED_INT8 = 1,
    CLSCHED_UINT8 = 2,
    CLSCHED_INT16 = 3,
    CLSCHED_UINT16 = 4,
    CLSCHED_INT32 = 5,
    CLSCHED_UINT32 = 6,
    CLSCHED_INT64 = 7,
    CLSCHED_UINT64 = 8,
    CLSCHED_HALF = 9,
    CLSCHED_FLOAT = 10,
    CLSCHED_DOUBLE = 11,
} clsched_type;

typedef enum clsched_operation CLSCHED_OPEN {
    CLSCHED_SUM = 0,
    CLSCHED_PRODUCT = 1,
    CLSCHED_MIN = 2,
    CLSCHED_MAX = 3,
    CLSCHED_AND = 4,
    CLSCHED_OR = 5,
    CLSCHED_XOR = 6,
} clsched_operation;

/** Combines `count` elements of `part` into those of `total`. One call runs at a time for a job. */
typedef int (*clsched_reduce_function)(void* user, void* total, const void* part, size_t count);

/** A job refuses a type that is not the kernel's. */
CLSCHED_API clsched_result clsched_task_set_type(clsched_task* task, clsched_type type);
/** For elements of any type, such as structs. */
CLSCHED_API clsched_result clsched_task_set_element_size(clsched_task* task, size_t bytes);
/** So many elements for each index of the split dimension, or for each count of an append. */
CLSCHED_API clsched_result clsched_task_set_stride(clsched_task* task, size_t elements);
/** So many elements for each work-group of the split dimension. */
CLSCHED_API clsched_result clsched_task_set_per_group(clsched_task* task, size_t elements);
/** Also so many strides on each side of an input's slice, clipped at the ends. */
CLSCHED_API clsched_result clsched_task_set_halo(clsched_task* task, size_t before, size_t after);
/** Parts that are sliced alike. They start `pitch` elements apart, or are equal if that is 0. */
CLSCHED_API clsched_result clsched_task_set_planes(clsched_task* task, size_t count, size_t pitch);
/** The first slice starts at this element of each plane. */
CLSCHED_API clsched_result clsched_task_set_shift(clsched_task* task, size_t elements);
/** Index `i` owns elements `offsets[i]` to `offsets[i + 1]`: `count` integers of this type. */
CLSCHED_API clsched_result clsched_task_set_rows(clsched_task* task, const void* offsets,
                                                 size_t count, clsched_type type);
/** The array is an image's pixels, with 1, 2 or 4 numbers of its type for each. `size` has an entry
 * for each dimension. If `normalized`, the kernel sees integers as reals up to 1. */
CLSCHED_API clsched_result clsched_task_set_image(clsched_task* task, unsigned dimensions,
                                                  const size_t* size, unsigned channels,
                                                  int normalized);
/** Gives a reduction its type, of 4 or 8 bytes, and an operation with its usual identity. */
CLSCHED_API clsched_result clsched_task_set_operation(clsched_task* task, clsched_type type,
                                                      clsched_operation operation);
/** Gives a reduction any operation. `identity` is one element, and `bytes` the size of each. */
CLSCHED_API clsched_result clsched_task_set_reducer(clsched_task* task, const void* identity,
                                                    size_t bytes, clsched_reduce_function function,
                                                    void* user);
/** Says which argument, from 0, counts for an append. Only a step with several counters needs it.
 */
CLSCHED_API clsched_result clsched_task_set_counter(clsched_task* task, size_t position);

/* Jobs */

typedef struct clsched_job_options {
    /** Names the job in errors. */
    const char* label;
    /** Higher goes first. */
    int priority;
    /** A filter, which narrows the scheduler's devices for this job. */
    const char* devices;
    /** Events of the scheduler's `contexts`. The job starts after them, and fails if one has. */
    struct _cl_event* const* after;
    size_t after_count;
    uint64_t reserved[8];
} clsched_job_options;

/** Splits the range across the devices. It returns at once, except that a program's first job waits
 * for the analysis of its source. `options` and `job` may be null. */
CLSCHED_API clsched_result clsched_parallel_for(clsched_scheduler* scheduler,
                                                const clsched_range* range,
                                                const clsched_task* task,
                                                const clsched_job_options* options,
                                                clsched_job** job);
/** Runs the task whole, on the best device. `range` too may be null, if no step needs it. */
CLSCHED_API clsched_result clsched_submit(clsched_scheduler* scheduler, const clsched_range* range,
                                          const clsched_task* task,
                                          const clsched_job_options* options, clsched_job** job);
/** Says how `clsched_parallel_for` would cut the range and each array. Nothing runs. */
CLSCHED_API clsched_result clsched_explain(const clsched_scheduler* scheduler,
                                           const clsched_range* range, const clsched_task* task,
                                           char** text);
CLSCHED_API clsched_result clsched_text_release(char* text);

typedef enum clsched_status CLSCHED_OPEN {
    CLSCHED_JOB_QUEUED = 0,
    CLSCHED_JOB_RUNNING = 1,
    CLSCHED_JOB_DONE = 2,
    CLSCHED_JOB_FAILED = 3,
    CLSCHED_JOB_CANCELLED = 4,
} clsched_status;

/** Returns when the job has ended, with its error if it failed or was cancelled. */
CLSCHED_API clsched_result clsched_job_wait(const clsched_job* job);
/** Says whether the job has ended, in whichever way, within so many seconds. */
CLSCHED_API clsched_result clsched_job_wait_for(const clsched_job* job, double seconds, int* ended);
/** A request: no new chunk starts, and the job may still end as done. */
CLSCHED_API clsched_result clsched_job_cancel(const clsched_job* job);
CLSCHED_API clsched_result clsched_job_status(const clsched_job* job, clsched_status* status);
/** The finished part of the range, from 0 to 1. */
CLSCHED_API clsched_result clsched_job_progress(const clsched_job* job, double* progress);
/** Calls `handler` once, after the job has ended, with a handle that lasts until it returns. */
CLSCHED_API clsched_result clsched_job_on_done(const clsched_job* job,
                                               void (*handler)(void* user, const clsched_job* job),
                                               void* user);
/** A `cl_event` of one of the scheduler's `contexts`, which the caller must release. It completes
 * once the job's results are in place, and gets a negative status if a failure or a cancellation
 * prevents that. It may complete just before the job's status changes. */
CLSCHED_API clsched_result clsched_job_event(const clsched_job* job, struct _cl_context* context,
                                             struct _cl_event** event);
/** Another handle to the same job. */
CLSCHED_API clsched_result clsched_job_copy(const clsched_job* job, clsched_job** copy);
/** Neither waits nor cancels. A handle may outlive its scheduler. */
CLSCHED_API clsched_result clsched_job_release(clsched_job* job);

/** One device's part in a job. Only chunks whose results were kept are counted. */
typedef struct clsched_device_report {
    const char* name;
    uint64_t items;
    uint64_t chunks;
    uint64_t failures;
    uint64_t bytes_up;
    uint64_t bytes_down;
    /** Why the device could not run the job, or stopped: a build log, a limit, a failure. */
    const char* note;
} clsched_device_report;

typedef struct clsched_report {
    /** One for each of the scheduler's devices, in their order. */
    size_t count;
    const clsched_device_report* const* devices;
    /** Host steps and twins. */
    const clsched_device_report* host;
    /** Why its bare arrays kept it from being split, or had to be merged. */
    const char* note;
} clsched_report;

/** The work finished so far. */
CLSCHED_API clsched_result clsched_job_report(const clsched_job* job, clsched_report** report);
CLSCHED_API clsched_result clsched_report_release(clsched_report* report);

/* Streams */

typedef struct clsched_stream_options {
    /** Gives the next item, or leaves it null at the end. `stop` lasts until it returns. */
    int (*source)(void* user, const clsched_stop* stop, void** item);
    /** Submits the item's work, and gives a handle to a job of it, which the stream releases. */
    int (*launch)(void* user, void* item, clsched_job** job);
    /** Gets each item whose work is done, one at a time. It may be null. */
    int (*sink)(void* user, void* item);
    /** Gets every item once nothing uses it, also after a failure, on any thread. It may be null.
     */
    void (*release)(void* user, void* item);
    void* user;
    /** The most items that exist at once. The default is enough to keep the devices busy. */
    int window;
    /** The sink gets the items as they finish, and not in the source's order. */
    int unordered;
    uint64_t reserved[8];
} clsched_stream_options;

/** Returns at once, with a job that stands for the whole stream. `job` may be null. */
CLSCHED_API clsched_result clsched_stream(clsched_scheduler* scheduler,
                                          const clsched_stream_options* options, clsched_job** job);
/** Tells a source that can block whether its stream has failed or been cancelled. */
CLSCHED_API clsched_result clsched_stop_requested(const clsched_stop* stop, int* requested);

#ifdef __cplusplus
}
#endif
#undef CLSCHED_OPEN

/* NOLINTEND(modernize-*, bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

#endif
