// optional: drivers differ in how they declare it
size_t __attribute__((overloadable)) get_group_id(uint d);

kernel void redeclared(global int* y) { y[get_global_id(0)] += get_group_id(0); }
