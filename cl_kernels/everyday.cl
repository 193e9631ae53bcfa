// A 5 x 5 stencil. It adds one to a field that is linear, and only if every neighbour is current.
kernel void step5(global const uint* now, global uint* next) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    uint value = now[y * width + x];
    if (x >= 2 && y >= 2 && x < width - 2 && y < height - 2) {
        value *= -24;
        for (int dy = -2; dy <= 2; ++dy) {
            for (int dx = -2; dx <= 2; ++dx) {
                value += now[(y + dy) * width + x + dx];
            }
        }
    }
    next[y * width + x] = value + 1;
}

kernel void tree_sum(global const uint* x, global uint* sums, local uint* partial) {
    size_t own = get_local_id(0);
    partial[own] = x[get_global_id(0)];
    for (size_t apart = get_local_size(0) / 2; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < apart) {
            partial[own] += partial[own + apart];
        }
    }
    if (own == 0) {
        sums[get_group_id(0)] = partial[0];
    }
}

// The potential that all the bodies make at each of them.
kernel void potential(global const float4* bodies, uint count, global float* potentials) {
    float3 own = bodies[get_global_id(0)].xyz;
    float sum = 0;
    for (uint i = 0; i < count; ++i) {
        float3 apart = bodies[i].xyz - own;
        sum += bodies[i].w * rsqrt(dot(apart, apart) + 0.01f);
    }
    potentials[get_global_id(0)] = sum;
}
