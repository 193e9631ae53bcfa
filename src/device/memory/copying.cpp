#include "device/memory/copying.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace clsched::device {
namespace {

constexpr std::uint64_t quick_bytes = 128 * kib;

/// Writes past the cache, for large results: they would push staging out of it, and an ordinary
/// store first fetches each line that it overwrites, over a memory bus that is the limit already.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
#ifdef __SSE2__
    // NOLINTBEGIN(portability-simd-intrinsics)
    constexpr std::size_t line = 64;
    const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % line);
    std::memcpy(to, from, head);
    std::size_t at = head;
    for (; at + line <= bytes; at += line) {
        for (std::size_t part = at; part < at + line; part += sizeof(__m128i)) {
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + part),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + part)));
        }
    }
    _mm_sfence();
    std::memcpy(to + at, from + at, bytes - at);
    // NOLINTEND(portability-simd-intrinsics)
#else
    std::memcpy(to, from, bytes);
#endif
}

/// The core's own prefetcher stops at each page, which is all that a small array has. A hint may
/// name memory that has gone.
void prefetch(const Copy& copy) {
    constexpr std::uint64_t line = 64;
    for (std::uint64_t at = 0; copy.host != nullptr && at < std::min(copy.bytes, 4 * kib);
         at += line) {
        __builtin_prefetch(copy.host + at);
    }
}

void copy_part(const Copy& copy, std::uint64_t from, std::uint64_t bytes, std::byte* staging,
               Direction direction) {
    Attempt& attempt = *copy.attempt;
    const auto move = [&] {
        if (copy.identity_of != nullptr) {
            copy.identity_of->fill_with_identity({copy.first + from, copy.first + from + bytes},
                                                 staging + copy.at + from);
        } else if (direction == Direction::up) {
            std::memcpy(staging + copy.at + from, copy.host + from, bytes);
        } else if (attempt.won && copy.bytes >= largest_piece / 2) {
            stream_bytes(copy.host + from, staging + copy.at + from, bytes);
        } else if (attempt.won) {
            std::memcpy(copy.host + from, staging + copy.at + from, bytes);
        }
    };
    attempt.active->gate.pass([&] {
        if (copy.replica) {
            move();
        } else {
            attempt.gate.pass(move);
        }
    });
}

} // namespace

bool are_quick(std::span<const Copy> copies) {
    std::uint64_t bytes = 0;
    for (const Copy& copy : copies) {
        bytes += copy.bytes;
    }
    return is_quick(bytes);
}

bool is_quick(std::uint64_t bytes) {
    return bytes <= quick_bytes;
}

void copy_now(std::span<const Copy> copies, std::byte* staging, Direction direction) {
    for (std::size_t i = 0; i < copies.size(); ++i) {
        if (i + 1 < copies.size()) {
            prefetch(copies[i + 1]);
        }
        copy_part(copies[i], 0, copies[i].bytes, staging, direction);
    }
}

void copy_in_parallel(std::span<const Copy> copies, std::byte* staging, Direction direction,
                      support::Threads& threads, const nofail::Function& done) {
    // Only small arrays are ever packed together.
    if (copies.size() > 1) {
        threads.post([=] {
            copy_now(copies, staging, direction);
            done();
        });
        return;
    }
    const Copy& copy = copies.front();
    spread(
        copy.bytes, threads,
        [=](std::uint64_t from, std::uint64_t bytes) {
            copy_part(copy, from, bytes, staging, direction);
        },
        done);
}

} // namespace clsched::device
