// The ways in which ordinary kernels index their arrays. All take the same parameters.
// Tests name their lines.

#define I ((int)get_global_id(0))
#define J ((int)get_global_id(1))

kernel void guarded(int n, global const uint* x, global uint* y) {
    if (I >= n) return;
    y[I] = x[I] + 1;
}
kernel void clamped(int n, global const uint* x, global uint* y) {
    if (I < n) y[I] = x[max(I - 2, 0)] + x[min(I + 1, n - 1)];
}
kernel void interior(int n, global const uint* x, global uint* y) {
    if ((uint)(I - 1) < (uint)(n - 2)) y[I] = x[I - 1] ^ x[I + 1];
}
kernel void either(int n, global const uint* x, global uint* y) {
    if (x[I] % 3 == 0) {
        y[I] = 7;
    } else {
        y[I] = x[I];
    }
}
kernel void sometimes(int n, global const uint* x, global uint* y) {
    if (x[I] % 3 == 0) y[I] = 7;
}
kernel void accumulated(int n, global const uint* x, global uint* y) {
    y[I] = 0;
    for (int k = 0; k < n; ++k) y[I] += x[I * n + k];
}
kernel void walked(int n, global const uint* x, global uint* y) {
    global uint* to = y + 3 * I;
    for (global const uint* from = x + 3 * I; from != x + 3 * I + 3; ++from) *to++ = *from * 2;
}
kernel void shifted(int n, global const uint* x, global uint* y) {
    y[I + n] = x[I + 2 * n];
}
kernel void from_offset(int n, global const uint* x, global uint* y) {
    y[I - get_global_offset(0)] = x[I];
}
kernel void planar(int n, global const uint* x, global uint* y) {
    y[I] = x[I] + x[n + I] * x[2 * n + I];
}
kernel void grid_stride(int n, global const uint* x, global uint* y) {
    for (int i = I; i < n; i += get_global_size(0)) y[i] = x[i] * 3;
}
kernel void transposed(int n, global const uint* x, global uint* y) {
    if (I < n && J < n) y[I * n + J] = x[J * n + I];
}
kernel void rows_first(int n, global const uint* x, global uint* y) {
    y[I * n + J] = x[I * n + J] + J;
}
kernel void vectors(int n, global const uint* x, global uint* y) {
    vstore4(vload2(I, x).xyxy, I, y);
}
kernel void group_sums(int n, global const uint* x, global uint* y) {
    local uint part[64];
    event_t copied = async_work_group_copy(part, x + get_group_id(0) * 64, 64, 0);
    wait_group_events(1, &copied);
    uint sum = 0;
    for (int k = 0; k < 64; ++k) sum += part[k];
    if (get_local_id(0) == 0) y[get_group_id(0)] = sum;
}
kernel void by_groups(int n, global const uint* x, global uint* y) {
    int i = get_group_id(0) * get_local_size(0) + get_local_id(0);
    y[i] = x[i];
}

typedef struct {
    uint first, second;
} Pair;
__attribute__((noinline)) void swap_into(global Pair* to, global const Pair* from) {
    to->first = from->second;
    to->second = from->first;
}
kernel void helped(int n, global const uint* x, global uint* y) {
    swap_into((global Pair*)y + I, (global const Pair*)x + I);
}

kernel void reversed(int n, global const uint* x, global uint* y) {
    y[n - 1 - I] = x[I];
}
kernel void gathered(int n, global const uint* x, global uint* y) {
    y[I] = x[x[I] % n];
}
kernel void wrapped(int n, global const uint* x, global uint* y) {
    y[I] = x[(uchar)I];
}
kernel void const_dropped(int n, global const uint* x, global uint* y) {
    ((global uint*)x)[I] += y[I];
}
kernel void by_vendor(int n, global const uint* x, global uint* y) {
#ifdef __NV_CL_C_VERSION
    y[I] = x[I + 1] - x[I + 1];
#elif defined(POCL_DEVICE_ADDRESS_BITS)
    y[I] = x[I + 2] - x[I + 2];
#else
    y[I] = x[I] - x[I];
#endif
}
kernel void counted(int n, global const uint* x, global uint* y) {
    atomic_inc(&y[x[I] % n]);
}
kernel void least(int n, global const uint* x, global uint* y) {
    atomic_min((global int*)y, (int)x[I] - 1000);
}
kernel void ticketed(int n, global const uint* x, global uint* y) {
    y[1 + atomic_add(y, 1) % n] = 5;
}
kernel void by_rows(int n, global const uint* x, global uint* y) {
    int row = get_group_id(0) * n;
    for (int i = get_local_id(0); i < n; i += get_local_size(0)) y[row + i] = x[row + i];
}
kernel void exponents(int n, global const uint* x, global uint* y) {
    frexp((float)x[I], (global int*)y + I);
}
