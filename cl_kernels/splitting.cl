// Kernels that would notice being split, in every way that a kernel can.

ulong mix_in(ulong hash, ulong value) {
    return (hash ^ value) * 0x100000001b3UL + 7;
}

// In a helper, where a kernel's arguments cannot be seen.
ulong position_hash(void) {
    ulong hash = get_work_dim();
    for (uint d = 0; d < 3; ++d) {
        hash = mix_in(mix_in(hash, get_global_id(d)), get_global_size(d));
        hash = mix_in(mix_in(hash, get_local_id(d)), get_local_size(d));
        hash = mix_in(mix_in(hash, get_group_id(d)), get_num_groups(d));
        hash = mix_in(hash, get_global_offset(d));
    }
    return hash;
}

// Each index of the last dimension owns `stride` values for each work-item of its cross-section.
kernel void survey(uint stride, uint halo, ulong count, global const ulong* x, global ulong* y,
                   global ulong* groups) {
    const uint last = get_work_dim() - 1;
    size_t section = 1;
    size_t within = 0;
    bool leads = get_local_id(last) == 0;
    for (uint d = 0; d < last; ++d) {
        within += get_global_id(d) * section;
        section *= get_global_size(d);
        leads = leads && get_global_id(d) == 0;
    }
    const long reach = (long)(halo * section * stride);
    for (uint k = 0; k < stride; ++k) {
        const long i = (long)((get_global_id(last) * section + within) * stride + k);
        if (i < (long)count) {
            const ulong before = i >= reach ? x[i - reach] : 0;
            const ulong after = i + reach < (long)count ? x[i + reach] : 0;
            y[i] = mix_in(mix_in(mix_in(y[i], position_hash()), before), after);
        }
    }
    if (leads) {
        groups[get_group_id(last)] = position_hash();
    }
}

kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void mirror(global const uint* restrict x, // A comment, with a ) in it.
            global uint* const y, global uint sums[]) {
    local uint tile[64];
    const size_t lane = get_local_id(0);
    tile[lane] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = tile[63 - lane];
    if (lane == 0) {
        uint sum = 0;
        for (int k = 0; k < 64; ++k) {
            sum += tile[k];
        }
        sums[get_group_id(0)] = sum;
    }
}

kernel void mirror_through(global const uint* x, global uint* y, local uint* tile) {
    tile[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

#define DEFINE_MIRROR(T)                                                                           \
    kernel void mirror_##T(global const T* x, global T* y) {                                       \
        local T tile[64];                                                                          \
        tile[get_local_id(0)] = x[get_global_id(0)];                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        y[get_global_id(0)] = tile[63 - get_local_id(0)];                                          \
    }
DEFINE_MIRROR(uint)

typedef struct {
    float4 position;
    int id;
} Particle;

kernel void drift(global Particle* particles, global const float4* velocities) {
    particles[get_global_id(0)].position += velocities[get_global_id(0)];
    particles[get_global_id(0)].id = (int)get_global_id(0);
}

// Records the position of every 2^shift-th item, and the one before it.
kernel void milestones(uint shift, global ulong* seen) {
    const ulong i = get_global_id(0);
    const ulong mask = ((ulong)1 << shift) - 1;
    if (((i + 1) & mask) <= 1) {
        seen[((i + 1) >> shift) * 2 + ((i + 1) & mask)] = i + get_global_size(0) + get_group_id(0);
    }
}

// Named like a built-in function.
kernel void step(global uint* x) {
    x[get_global_id(0)] += 1;
}
