// options: -cl-std=CL2.0
// optional: it needs OpenCL C 2.0
global const int table[2] = {5, 7};

kernel void linear(global int* y) {
    y[get_global_linear_id()] += table[get_group_id(0) % 2] + get_enqueued_local_size(0);
}
