// unsliced: on ROCm from_a_macro can be neither edited nor called
__attribute__((noinline)) int place(void) { return get_global_id(0) + 3 * get_num_groups(0); }

__attribute__((noinline)) kernel void before(global int* y) { y[get_global_id(0)] += place(); }
kernel void __attribute__((noinline)) inside(global int* y) { y[get_global_id(0)] -= place(); }

#define KERNEL(name) __attribute__((noinline)) kernel void name(global int* y)
KERNEL(from_a_macro) { y[get_global_id(0)] *= 5; }
