// The program defines names that the prelude also has, or that an older standard left free.
#if __OPENCL_C_VERSION__ < 200
size_t get_global_linear_id(void) { return 1000 + get_global_id(0); }
#endif
kernel void own_function(global int* y) { y[get_global_id(0)] += get_global_linear_id(); }

#undef get_num_groups
#define get_num_groups(d) 77
kernel void own_macro(global int* y) { y[get_global_id(0)] += get_num_groups(0); }

struct Sizes { int get_work_dim; };
kernel void own_variable(global int* y) {
    const struct Sizes sizes = {4};
    const int get_group_id = 9;
    y[get_global_id(0)] += get_group_id + sizes.get_work_dim;
}

#ifdef get_global_offset
kernel void sees_no_macro(global int* y) { y[get_global_id(0)] = 1; }
#else
kernel void sees_no_macro(global int* y) { y[get_global_id(0)] = 2; }
#endif
