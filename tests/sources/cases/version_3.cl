// options: -cl-std=CL3.0
// optional: it needs OpenCL C 3.0
kernel void linear(global int* y) {
    y[get_global_linear_id()] += get_local_linear_id() + get_num_groups(0) * get_work_dim();
}
