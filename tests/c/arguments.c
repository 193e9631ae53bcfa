#include "support.h"

#include <string.h>

static int explains(const clsched_range* range, const clsched_task* task, const char* words) {
    char* text;
    OK(clsched_explain(scheduler, range, task, &text));
    const int found = strstr(text, words) != NULL;
    OK(clsched_text_release(text));
    return found;
}

static void values_arrive(void) {
    const struct {
        int factor;
        signed char offset;
    } line = {3, -1};
    clsched_task* task = task_for("values");
    OK(clsched_task_add_value(task, &line, sizeof line));
    OK(clsched_task_add_uint(task, 200));
    OK(clsched_task_add_real(task, 1.5));
    OK(clsched_task_add_null(task));
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_INOUT));
    OK(run(&all, task));
    CHECK(is_line(x, 3, 203));
}

static void bare_arrays_are_sliced(void) {
    clsched_task* task = task_for("copy");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_AUTO_CONST));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_AUTO));
    CHECK(explains(&all, task, "in(x).stride(4)"));
    OK(clsched_task_set_type(task, CLSCHED_INT32));
    CHECK(explains(&all, task, "out(y).stride(1)"));
    OK(run(&all, task));
    CHECK(is_line(y, 1, 0));
}

static void a_halo_counts_strides(void) {
    clsched_task* task = task_for("neighbours");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_set_halo(task, 1, 2));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_OUT));
    OK(run(&all, task));
    for (int i = 1; i < count; ++i) {
        CHECK(y[i] == i - 1 + (i + 2 < count ? i + 2 : 0));
    }
}

static void planes_and_shifts_count_elements(void) {
    const clsched_range half = {.dimensions = 1, .global = {count / 2}};
    clsched_task* task = task_for("two_planes");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_set_planes(task, 2, sizeof x / 2));
    OK(clsched_task_set_stride(task, sizeof *x));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_OUT));
    OK(clsched_task_set_shift(task, 5));
    OK(clsched_task_set_element_size(task, sizeof *y));
    OK(clsched_task_set_stride(task, 1));
    OK(run(&half, task));
    for (int i = 0; i < count; ++i) {
        CHECK(y[i] == (i >= 5 && i < 5 + (count / 2) ? -count / 2 : 0));
    }
}

static void rows_may_be_ragged(void) {
    enum { rows = count / 4 };
    static uint32_t offsets[rows + 1];
    for (uint32_t i = 0; i < rows; ++i) {
        offsets[i + 1] = offsets[i] + (i % 5);
    }
    const clsched_range range = {.dimensions = 1, .global = {rows}};
    clsched_task* task = task_for("row_sums");
    OK(clsched_task_add_array(task, offsets, sizeof offsets, CLSCHED_WHOLE));
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_set_type(task, CLSCHED_INT32));
    OK(clsched_task_set_rows(task, offsets, rows + 1, CLSCHED_UINT32));
    OK(clsched_task_add_array(task, y, rows * sizeof *y, CLSCHED_OUT));
    OK(run(&range, task));
    for (int i = 0; i < rows; ++i) {
        const int length = i % 5;
        CHECK(y[i] == (length * (int)offsets[i]) + (length * (length - 1) / 2));
    }
}

static void groups_have_local_memory(void) {
    enum { group = 64, groups = count / group };
    const clsched_range range = {
        .dimensions = 1, .global = {count - 1}, .local = {group}, .padded = 1};
    clsched_task* task = task_for("group_sums");
    OK(clsched_task_add_int(task, count - 1));
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_AUTO));
    OK(clsched_task_add_array(task, y, groups * sizeof *y, CLSCHED_OUT));
    OK(clsched_task_set_per_group(task, sizeof *y));
    OK(clsched_task_add_local(task, group * sizeof(int)));
    OK(run(&range, task));
    for (int i = 0; i < groups; ++i) {
        const int sum = (group * group * i) + (group * (group - 1) / 2);
        CHECK(y[i] == (i + 1 < groups ? sum : sum - (count - 1)));
    }
}

static void ranges_have_offsets_and_a_split(void) {
    enum { side = 256 };
    const clsched_range range = {
        .dimensions = 2, .global = {side, side - 3}, .offset = {0, 3}, .split = CLSCHED_SPLIT_X};
    const int width = side;
    clsched_task* task = task_for("places");
    OK(clsched_task_add_value(task, &width, sizeof width));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_AUTO));
    CHECK(explains(&range, task, "planes"));
    OK(run(&range, task));
    for (int i = 0; i < count; ++i) {
        CHECK(y[i] == (i < 3 * side ? 0 : (1000 * (i / side)) + (i % side)));
    }
}

static void a_scatter_is_merged(void) {
    for (int i = 0; i < count; ++i) {
        x[i] = count - 1 - i;
    }
    clsched_task* task = task_for("scatter");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_SHARED));
    OK(run(&all, task));
    CHECK(is_line(y, -1, count - 1));
}

static void histograms_are_reduced(void) {
    uint32_t bins[16] = {0};
    for (int pass = 1; pass <= 3; ++pass) {
        clsched_task* task = task_for(pass < 3 ? "histogram" : "cast_histogram");
        OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
        OK(clsched_task_add_array(task, bins, sizeof bins,
                                  pass == 1 ? CLSCHED_REDUCTION : CLSCHED_AUTO));
        if (pass == 1) {
            OK(clsched_task_set_operation(task, CLSCHED_UINT32, CLSCHED_SUM));
        }
        CHECK(explains(&all, task, "reduction(bins)"));
        OK(run(&all, task));
        for (int i = 0; i < 16; ++i) {
            CHECK(bins[i] == (uint32_t)(pass * count / 16));
        }
    }
}

static void extremes_keep_their_sign(void) {
    for (int is_bare = 0; is_bare <= 1; ++is_bare) {
        int found[2] = {100, -100};
        clsched_task* task = task_for("extremes");
        OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
        for (int i = 0; i < 2; ++i) {
            OK(clsched_task_add_array(task, &found[i], sizeof(int),
                                      is_bare ? CLSCHED_AUTO : CLSCHED_REDUCTION));
            if (!is_bare) {
                OK(clsched_task_set_operation(task, CLSCHED_INT32, i ? CLSCHED_MAX : CLSCHED_MIN));
            }
        }
        OK(run(&all, task));
        CHECK(found[0] == -7 && found[1] == -7);
    }
}

static void products_and_bits_are_reduced(void) {
    static const clsched_operation operations[] = {CLSCHED_PRODUCT, CLSCHED_AND, CLSCHED_OR,
                                                   CLSCHED_XOR};
    uint32_t found[] = {3, 0xfffffff0, 0x80000000, 5};
    uint32_t product = found[0];
    uint32_t odd = found[3];
    for (uint32_t factor = 1; factor < 2 * count; factor += 2) {
        product *= factor;
        odd ^= factor * factor * factor;
    }
    clsched_task* task = task_for("combine");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    for (int i = 0; i < 4; ++i) {
        OK(clsched_task_add_array(task, &found[i], sizeof *found, CLSCHED_REDUCTION));
        OK(clsched_task_set_operation(task, CLSCHED_UINT32, operations[i]));
    }
    OK(run(&all, task));
    CHECK(found[0] == product && found[1] == 0xffff0000);
    CHECK(found[2] == 0x8001fffe && found[3] == odd);
}

static void check_half(const int* values, uint32_t length, int parity) {
    static char seen[count];
    memset(seen, 0, sizeof seen);
    CHECK(length == count / 2);
    for (uint32_t i = 0; i < length; ++i) {
        CHECK(values[i] % 2 == parity && values[i] < count && !seen[values[i]]++);
    }
}

static void appends_find_their_counters(void) {
    uint32_t lengths[3] = {0};
    clsched_task* task = task_for("keep_evens");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_APPEND));
    OK(clsched_task_add_array(task, &lengths[2], sizeof *lengths, CLSCHED_COUNTER));
    OK(run(&all, task));
    check_half(y, lengths[2], 0);

    memset(y, 0, sizeof y);
    task = task_for("sift");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    for (size_t i = 0; i < 2; ++i) {
        OK(clsched_task_add_array(task, y + (i * count / 2), sizeof y / 2, CLSCHED_APPEND));
        OK(clsched_task_set_counter(task, 2 + (2 * i)));
        OK(clsched_task_add_array(task, &lengths[i], sizeof *lengths, CLSCHED_COUNTER));
    }
    OK(run(&all, task));
    check_half(y, lengths[0], 0);
    check_half(y + (count / 2), lengths[1], 1);
}

static void steps_share_scratch(void) {
    clsched_scratch* between;
    OK(clsched_scratch_create(sizeof x, &between));
    clsched_task* task = scaling(2);
    clsched_task* next = task_for("copy");
    OK(clsched_task_add_array(next, x, sizeof x, CLSCHED_AUTO));
    OK(clsched_task_add_scratch(next, between));
    OK(clsched_task_then(task, task));
    OK(clsched_task_then(task, next));
    OK(clsched_task_clear(next));
    OK(clsched_task_add_scratch(next, between));
    OK(clsched_task_add_array(next, y, sizeof y, CLSCHED_OUT));
    OK(clsched_task_then(task, next));
    OK(clsched_task_release(next));
    OK(clsched_scratch_release(between));
    OK(run(&all, task));
    CHECK(is_line(y, 4, 0));
}

static void images_are_sampled(void) {
    enum { side = 256, row = 4 * side };
    const size_t size[2] = {side, side};
    const clsched_range range = {.dimensions = 2, .global = {side, side}};
    clsched_task* task = task_for("move_up");
    OK(clsched_task_add_array(task, x, sizeof x, CLSCHED_IN));
    OK(clsched_task_set_image(task, 2, size, 4, 1));
    OK(clsched_task_set_halo(task, 0, 1));
    OK(clsched_task_add_sampler(task, 0, CLSCHED_ADDRESS_CLAMP_TO_EDGE, CLSCHED_FILTER_NEAREST));
    OK(clsched_task_add_array(task, y, sizeof y, CLSCHED_AUTO));
    OK(clsched_task_set_type(task, CLSCHED_UINT8));
    OK(clsched_task_set_image(task, 2, size, 4, 1));
    OK(run(&range, task));
    CHECK(memcmp(y, x + side, sizeof x - row) == 0);
    CHECK(memcmp(y + count - side, x + count - side, row) == 0);
}

void test_arguments(void) {
    run_test(values_arrive);
    run_test(bare_arrays_are_sliced);
    run_test(a_halo_counts_strides);
    run_test(planes_and_shifts_count_elements);
    run_test(rows_may_be_ragged);
    run_test(groups_have_local_memory);
    run_test(ranges_have_offsets_and_a_split);
    run_test(a_scatter_is_merged);
    run_test(histograms_are_reduced);
    run_test(extremes_keep_their_sign);
    run_test(products_and_bits_are_reduced);
    run_test(appends_find_their_counters);
    run_test(steps_share_scratch);
    run_test(images_are_sampled);
}
