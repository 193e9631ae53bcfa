constant uint sha256_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

#define ROTR(x, n) rotate(x, 32u - n)

// The first 64 bits of the SHA-256 hash of a key's eight bytes, most significant first.
ulong sha256_prefix(ulong key) {
    uint w[16] = {(uint)(key >> 32), (uint)key, 0x80000000, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 64};
    uint a = 0x6a09e667, b = 0xbb67ae85, c = 0x3c6ef372, d = 0xa54ff53a;
    uint e = 0x510e527f, f = 0x9b05688c, g = 0x1f83d9ab, h = 0x5be0cd19;
#pragma unroll
    for (int i = 0; i < 64; ++i) {
        if (i >= 16) {
            const uint p = w[(i + 1) & 15];
            const uint q = w[(i + 14) & 15];
            w[i & 15] += (ROTR(p, 7) ^ ROTR(p, 18) ^ p >> 3) + w[(i + 9) & 15] +
                         (ROTR(q, 17) ^ ROTR(q, 19) ^ q >> 10);
        }
        const uint first = h + (ROTR(e, 6) ^ ROTR(e, 11) ^ ROTR(e, 25)) + ((e & f) ^ (~e & g)) +
                           sha256_constants[i] + w[i & 15];
        const uint second = (ROTR(a, 2) ^ ROTR(a, 13) ^ ROTR(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    return (ulong)(a + 0x6a09e667) << 32 | (b + 0xbb67ae85);
}

// Each item tries `keys` consecutive keys, and leaves the one that matches in `found`.
kernel void key_search(ulong prefix, uint keys, global ulong* found) {
    for (uint k = 0; k < keys; ++k) {
        const ulong key = get_global_id(0) * keys + k;
        if (sha256_prefix(key) == prefix) {
            *found = key;
        }
    }
}
