// options: -cl-std=CL2.0
// optional: it needs queues on the device
// refused: it calls enqueue_kernel
kernel void parent(global int* y) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(4),
                   ^{ y[get_global_id(0)] = 1; });
}
