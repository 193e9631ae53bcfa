// Each step needs the one before, so a few items take long and leave most of a GPU idle.
kernel void walk(uint steps, global uint* state) {
    uint value = state[get_global_id(0)];
    for (uint i = 0; i < steps; ++i) {
        value ^= value << 13;
        value ^= value >> 17;
        value ^= value << 5;
    }
    state[get_global_id(0)] = value;
}
