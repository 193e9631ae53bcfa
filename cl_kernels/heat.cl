// One explicit step of the heat equation on a box whose faces keep their temperature.
kernel void heat(float rate, global const float* now, global float* next) {
    const size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    const size_t nx = get_global_size(0), ny = get_global_size(1), nz = get_global_size(2);
    const size_t plane = nx * ny;
    const size_t i = z * plane + y * nx + x;
    float value = now[i];
    if (x > 0 && y > 0 && z > 0 && x < nx - 1 && y < ny - 1 && z < nz - 1) {
        value += rate * (now[i - 1] + now[i + 1] + now[i - nx] + now[i + nx] + now[i - plane] +
                         now[i + plane] - 6 * value);
    }
    next[i] = value;
}
