// options: -cl-std=CL2.0
// optional: it needs OpenCL C 2.0
kernel void linear(global int* y) {
    y[get_global_linear_id()] += get_group_id(0) + get_enqueued_local_size(0);
}
