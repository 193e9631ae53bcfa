// options: -cl-std=CL2.0
// optional: it needs OpenCL C 2.0
global const int table[2] = {5, 7};

kernel void look_up(global int* y) { y[get_global_id(0)] += table[get_group_id(0) % 2]; }
