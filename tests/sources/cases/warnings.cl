// options: -Werror
// What clsched adds must not be the cause of a warning.
kernel void strict(global int* y) { y[get_global_id(0)] += 1; }
kernel void empty(void) {}
