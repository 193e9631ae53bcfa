// The steps of conjugate gradients, with the matrix in compressed rows.

// The sum of a work-group's 64 values goes to its place in `sums`.
void sum_group(float value, local float* partial, global float* sums) {
    size_t own = get_local_id(0);
    partial[own] = value;
    for (size_t apart = 32; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < apart) {
            partial[own] += partial[own + apart];
        }
    }
    if (own == 0) {
        sums[get_group_id(0)] = partial[0];
    }
}

// q = A p, and the parts of p . q
kernel void multiply(global const uint* offsets, global const uint* columns,
                     global const float* values, global const float* p, global float* q,
                     global float* sums) {
    local float partial[64];
    size_t row = get_global_id(0);
    float sum = 0;
    for (uint i = offsets[row]; i < offsets[row + 1]; ++i) {
        sum += values[i] * p[columns[i]];
    }
    q[row] = sum;
    sum_group(sum * p[row], partial, sums);
}

// x += a p, r -= a q, and the parts of r . r
kernel void descend(float a, global const float* p, global const float* q, global float* x,
                    global float* r, global float* sums) {
    local float partial[64];
    size_t i = get_global_id(0);
    x[i] += a * p[i];
    r[i] -= a * q[i];
    sum_group(r[i] * r[i], partial, sums);
}

// p = r + b p
kernel void turn(float b, global const float* r, global float* p) {
    size_t i = get_global_id(0);
    p[i] = r[i] + b * p[i];
}
