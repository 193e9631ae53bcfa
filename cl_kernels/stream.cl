kernel void stream(int rounds, global const float* x, global float* y) {
    float value = x[get_global_id(0)];
    for (int i = 0; i < rounds; ++i) {
        value = fma(value, 0.999f, 0.001f);
    }
    y[get_global_id(0)] = value;
}

kernel void triad(float a, global const float* x, global const float* y, global float* z) {
    size_t i = get_global_id(0);
    z[i] = fma(a, x[i], y[i]);
}
