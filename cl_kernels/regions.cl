// Kernels whose data is not one run of elements for each index.

kernel void transpose(global const uint* x, global uint* y) {
    size_t column = get_global_id(0), row = get_global_id(1);
    y[column * get_global_size(1) + row] = x[row * get_global_size(0) + column];
}

// Three planes of positions, and three of velocities.
kernel void move_particles(global uint* positions, global const uint* velocities) {
    for (size_t i = get_global_id(0); i < 3 * get_global_size(0); i += get_global_size(0)) {
        positions[i] += velocities[i];
    }
}

// A stencil over the interior of a grid that is two cells wider than the range.
kernel void smooth(global const uint* x, global uint* y) {
    size_t width = get_global_size(0) + 2;
    size_t i = (get_global_id(1) + 1) * width + get_global_id(0) + 1;
    y[i] = x[i] * 5 + x[i - 1] + 2 * x[i + 1] + 3 * x[i - width] + 4 * x[i + width];
}

kernel void csr_times_vector(global const uint* offsets, global const uint* columns,
                             global const uint* values, global const uint* x, global uint* y) {
    size_t row = get_global_id(0);
    uint sum = 0;
    for (uint i = offsets[row]; i < offsets[row + 1]; ++i) {
        sum += values[i] * x[columns[i]];
    }
    y[row] = sum;
}

// Running it twice changes the result.
kernel void scatter(global const uint* places, global uint* y) {
    size_t i = get_global_id(0);
    y[places[i]] = y[places[i]] * 3 + i;
}

kernel void keep_multiples(uint factor, global const uint* x, uint room, global uint* kept,
                           global uint* count) {
    uint value = x[get_global_id(0)];
    if (value % factor == 0) {
        uint place = atomic_inc(count);
        if (place < room) {
            kept[place] = value;
        }
    }
}
