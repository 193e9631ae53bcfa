// unsliced: on ROCm group_64 can be neither edited nor called, since it may hide an attribute
#define MARK(y) y[get_global_id(0)] += get_local_size(0)

kernel __attribute__((reqd_work_group_size(16, 1, 1))) void narrow(global int* y) { MARK(y); }
__attribute__((reqd_work_group_size(512, 1, 1))) kernel void wide(global int* y) { MARK(y); }
kernel void hinted(global int* y) __attribute__((work_group_size_hint(32, 1, 1))) { MARK(y); }
__attribute__((vec_type_hint(int4))) kernel void vectors(global int* y) { MARK(y); }

__attribute__((reqd_work_group_size(8, 1, 1))) kernel void declared_first(global int* y);
kernel void declared_first(global int* y) { MARK(y); }

#define WITH_GROUP(n) __attribute__((reqd_work_group_size(n, 1, 1))) kernel void group_##n(global int* y)
WITH_GROUP(64) { MARK(y); }

#ifdef __AMDGPU__
__attribute__((amdgpu_flat_work_group_size(1, 1024))) kernel void widest(global int* y) { MARK(y); }
#endif

#ifdef cl_intel_required_subgroup_size
#define LANES(n) __attribute__((intel_reqd_sub_group_size(n))) kernel void lanes_##n(global int* y) { \
    y[get_global_id(0)] = sub_group_reduce_add(y[get_global_id(0)]); }
LANES(8)
LANES(16)
LANES(32)
#endif
