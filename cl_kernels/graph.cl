// The order of any two calls that share an array shows in the result.
kernel void absorb(global const uint* x, global uint* y) {
    y[get_global_id(0)] = y[get_global_id(0)] * 3 + x[get_global_id(0)];
}
