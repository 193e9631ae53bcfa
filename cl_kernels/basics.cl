kernel void saxpy(float a, global const float* x, global float* y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}

kernel void fill(uint add, global uint* y) {
    y[get_global_id(0)] = (uint)get_global_id(0) + add;
}

kernel void affine(uint add, global const uint* x, global uint* y) {
    y[get_global_id(0)] = x[get_global_id(0)] * 3 + add;
}

// Running it twice, or out of order, changes the result.
kernel void advance(uint add, global uint* x) {
    x[get_global_id(0)] = x[get_global_id(0)] * 3 + add;
}

kernel void look_up(global const uint* table, uint size, global uint* y) {
    y[get_global_id(0)] = table[get_global_id(0) * 7 % size];
}

kernel void histogram(global const uint* x, global uint* bins, uint size) {
    atomic_inc(&bins[x[get_global_id(0)] % size]);
}

// One of each kind of argument that a retry could get wrong.
kernel void everything(global const uint* table, global uint* x, global uint* y, global uint* sum) {
    size_t i = get_global_id(0);
    y[i] = x[i] + table[i % 16];
    x[i] = x[i] * 3 + 1;
    atomic_add(sum, (uint)i);
}

kernel void blend(uint count, global const uint* x, global uint* y) {
    size_t i = get_global_id(0);
    y[i] = x[i] * 5 + (i > 0 ? x[i - 1] : 1) * 3 + (i + 1 < count ? x[i + 1] : 2);
}
