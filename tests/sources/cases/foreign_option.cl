// options: -cl-nv-verbose
// optional: the option is NVIDIA's, and any other driver must blame the program, not its device
kernel void any(global int* y) { y[get_global_id(0)] += 1; }
