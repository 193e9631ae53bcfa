// options: -cl-opt-disable
int place(void) { return get_group_id(0) * 3 + get_global_size(0); }

kernel void direct(global int* y) { y[get_global_id(0)] += place(); }

#define STEP(name, op) kernel void step_##name(global int* y) { y[get_global_id(0)] op place(); }
STEP(up, +=)
STEP(down, -=)
