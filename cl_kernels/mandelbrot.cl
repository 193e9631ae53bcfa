// Counts the steps until each pixel's orbit escapes, averaged over samples x samples points.
kernel void mandelbrot(float left, float top, float step, int limit, int samples,
                       global float* counts) {
    const size_t column = get_global_id(0);
    const size_t row = get_global_id(1);
    float total = 0;
    for (int sample = 0; sample < samples * samples; ++sample) {
        // fma is exact everywhere, so every device draws the same picture.
        const float fine = step / samples;
        const float re = fma((float)(column * samples + sample % samples), fine, left);
        const float im = fma((float)(row * samples + sample / samples), -fine, top);
        float x = 0;
        float y = 0;
        int count = 0;
        while (count < limit && fma(x, x, y * y) < 256) {
            const float next = fma(x, x, fma(-y, y, re));
            y = fma(x + x, y, im);
            x = next;
            ++count;
        }
        total += count < limit ? count : 0;
    }
    counts[row * get_global_size(0) + column] = total / (samples * samples);
}
