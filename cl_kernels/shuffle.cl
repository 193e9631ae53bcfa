#define CARDS 4096

// Shuffles a private deck and scores it. Scattered accesses to so much private memory suit a CPU's
// cache far better than a GPU's.
kernel void shuffle(int passes, global uint* scores) {
    uint deck[CARDS];
    for (uint i = 0; i < CARDS; ++i) {
        deck[i] = i;
    }
    uint state = (uint)get_global_id(0);
    uint score = 0;
    for (uint i = 0; i < (uint)passes * CARDS; ++i) {
        state = state * 1664525u + 1013904223u;
        const uint card = deck[state >> 20];
        deck[state >> 20] = deck[i % CARDS];
        deck[i % CARDS] = card;
        score += card ^ i;
    }
    scores[get_global_id(0)] = score;
}
