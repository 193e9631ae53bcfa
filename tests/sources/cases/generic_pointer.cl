// options: -cl-std=CL2.0
// optional: it needs the generic address space
int plus_id(const int* p) { return *p + (int)get_global_id(0); }

kernel void generic_pointer(global int* y) { y[get_global_id(0)] = plus_id(y + get_global_id(0)); }
