#define I get_global_id(0)

#ifndef FACTOR
#define FACTOR 1
#endif

typedef struct {
    int factor;
    char offset;
} Line;

kernel void scale(int a, global int* x) { x[I] *= a * FACTOR; }

kernel void copy(global const int* x, global int* y) { y[I] = x[I]; }

kernel void values(Line line, uchar small, float real, global const int* none, global int* x) {
    x[I] = x[I] * line.factor + line.offset + small + (int)(2 * real) + (none == 0);
}

kernel void neighbours(global const int* x, global int* y) {
    y[I] = (I > 0 ? x[I - 1] : 0) + (I + 2 < get_global_size(0) ? x[I + 2] : 0);
}

kernel void two_planes(global const int* x, global int* y) {
    y[5 + I] = x[I] - x[get_global_size(0) + I];
}

kernel void row_sums(global const uint* offsets, global const int* x, global int* y) {
    int sum = 0;
    for (uint k = offsets[I]; k < offsets[I + 1]; ++k) sum += x[k];
    y[I] = sum;
}

kernel void group_sums(uint count, global const int* x, global int* sums, local int* room) {
    room[get_local_id(0)] = I < count ? x[I] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        int sum = 0;
        for (size_t k = 0; k < get_local_size(0); ++k) sum += room[k];
        sums[get_group_id(0)] = sum;
    }
}

kernel void scatter(global const int* places, global int* y) { y[places[I]] = I; }

kernel void histogram(global const int* x, global uint* bins) { atomic_inc(&bins[x[I] & 15]); }

kernel void cast_histogram(global const int* x, global float* bins) {
    atomic_inc((global uint*)bins + (x[I] & 15));
}

kernel void extremes(global const int* x, global int* least, global int* most) {
    atomic_min(least, x[I] - 7);
    atomic_max(most, -x[I] - 7);
}

kernel void combine(global const int* x, global uint* product, global uint* all, global uint* any,
                    global uint* odd) {
    uint factor = 2 * x[I] + 1, seen;
    do seen = *product;
    while (atomic_cmpxchg(product, seen, seen * factor) != seen);
    atomic_and(all, ~(1u << (x[I] >> 12)));
    atomic_or(any, 2u << (x[I] >> 12));
    atomic_xor(odd, factor * factor * factor);
}

kernel void sift(global const int* x, global int* evens, global uint* even_count, global int* odds,
                 global uint* odd_count) {
    if (x[I] % 2 == 0) evens[atomic_inc(even_count)] = x[I];
    else odds[atomic_inc(odd_count)] = x[I];
}

kernel void keep_evens(global const int* x, global int* evens, global uint* count) {
    if (x[I] % 2 == 0) evens[atomic_inc(count)] = x[I];
}

kernel void places(int width, global int* y) {
    y[get_global_id(1) * width + I] = 1000 * get_global_id(1) + I;
}

kernel void move_up(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
    int2 at = (int2)(I, get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, at + (int2)(0, 1)));
}
