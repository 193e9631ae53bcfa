// Correlates a pulse's echo with the code that was sent, at each delay.
kernel void correlate(global const int* echo, constant int* code, uint length, global int* match) {
    const size_t delay = get_global_id(0);
    int sum = 0;
    for (uint i = 0; i < length; ++i) {
        sum += echo[delay + i] * code[i];
    }
    match[delay] = sum;
}

// Each item finds the best delay among `width` of them.
kernel void best_in_gate(global const int* match, uint width, global uint* delays) {
    const uint first = get_global_id(0) * width;
    uint best = first;
    for (uint delay = first; delay < first + width; ++delay) {
        best = match[delay] > match[best] ? delay : best;
    }
    delays[get_global_id(0)] = best;
}
