#pragma once

// The host's version of `sha256_prefix` in cl_kernels/key_search.cl.

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

/// The first 32 bits of the fractions of the first 64 primes' cube roots.
inline std::array<std::uint32_t, 64> sha256_constants() {
    std::array<std::uint32_t, 64> constants{};
    for (unsigned n = 2, found = 0; found < constants.size(); ++n) {
        unsigned divisor = 2;
        while (n % divisor != 0) {
            ++divisor;
        }
        if (divisor == n) {
            constants[found++] =
                static_cast<std::uint32_t>(std::ldexp(std::fmod(std::cbrt(n), 1), 32));
        }
    }
    return constants;
}

inline std::uint64_t sha256_prefix(std::uint64_t key) {
    using std::rotr;
    static const std::array<std::uint32_t, 64> constants = sha256_constants();
    constexpr std::array<std::uint32_t, 8> start{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                                 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    std::array<std::uint32_t, 64> w{static_cast<std::uint32_t>(key >> 32U),
                                    static_cast<std::uint32_t>(key), 0x80000000};
    w[15] = 64;
    for (std::size_t i = 16; i < 64; ++i) {
        w[i] = w[i - 16] + (rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ (w[i - 15] >> 3U)) +
               w[i - 7] + (rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ (w[i - 2] >> 10U));
    }
    std::array state = start;
    for (std::size_t i = 0; i < 64; ++i) {
        const auto [a, b, c, d, e, f, g, h] = state;
        const std::uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) +
                                    ((e & f) ^ (~e & g)) + constants[i] + w[i];
        const std::uint32_t second =
            (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        state = {first + second, a, b, c, d + first, e, f, g};
    }
    return (std::uint64_t{state[0] + start[0]} << 32U) | (state[1] + start[1]);
}
