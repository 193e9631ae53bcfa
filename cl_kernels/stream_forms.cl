// The kernel of stream.cl, on data of other forms.

kernel void stream_planes(int rounds, global const float* x, global float* y) {
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    float value = x[i];
    for (int round = 0; round < rounds; ++round) {
        value = fma(value, 0.999f, 0.001f);
    }
    y[i] = value;
}

kernel void stream_pixels(int rounds, read_only image2d_t x, write_only image2d_t y) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 value = read_imagef(x, at);
    for (int round = 0; round < rounds; ++round) {
        value = fma(value, 0.999f, 0.001f);
    }
    write_imagef(y, at, value);
}
