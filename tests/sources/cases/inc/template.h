kernel void NAME(global int* y) { y[get_global_id(0)] += get_num_groups(0) + __LINE__; }
