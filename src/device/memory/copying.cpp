#include "device/memory/copying.hpp"

#include "support/prefetch.hpp"
#include "support/tuning.hpp"

#include <algorithm>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace clsched::device {
namespace {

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

void copy_run(const Copy& copy, std::uint64_t from, std::uint64_t bytes, std::byte* staging,
              Direction direction) {
    if (copy.identity_of != nullptr) {
        copy.identity_of->fill_with_identity({from, from + bytes}, staging);
    } else if (direction == Direction::up) {
        std::memcpy(staging, copy.host + from, bytes);
    } else if (copy.is_large && copy.bytes >= 4 * kib) {
        stream_bytes(copy.host + from, staging, bytes);
    } else {
        std::memcpy(copy.host + from, staging, bytes);
    }
}

/// `part` is counted from the copy's first byte among those that move, and `staging` is at its
/// start.
void copy_part(const Copy& copy, work::Interval part, std::byte* staging, Direction direction) {
    const auto move = [&] {
        if (direction == Direction::down && copy.attempt != nullptr && !copy.attempt->won) {
            return;
        }
        const auto lock = copy.merge_mutex != nullptr ? std::shared_lock(*copy.merge_mutex)
                                                      : std::shared_lock<std::shared_mutex>();
        for (std::uint64_t row = copy.rows > 1 ? part.begin / copy.step : 0;
             row < copy.rows && row * copy.step < part.end; ++row) {
            const std::uint64_t start = row * copy.step;
            const std::uint64_t begin = std::max(part.begin, start);
            const std::uint64_t end = std::min(part.end, start + copy.bytes);
            if (begin < end) {
                copy_run(copy, (row * copy.pitch) + (begin - start), end - begin,
                         staging + (begin - part.begin), direction);
            }
        }
    };
    if (copy.gate == nullptr) {
        move();
        return;
    }
    copy.gate->pass([&] {
        if (copy.replica || copy.attempt == nullptr) {
            move();
        } else {
            copy.attempt->gate.pass(move);
        }
    });
}

} // namespace

void copy_range(std::span<const Copy> copies, work::Interval range, std::byte* staging,
                Direction direction) {
    for (std::size_t i = 0; i < copies.size(); ++i) {
        const Copy& copy = copies[i];
        const std::uint64_t begin = std::max(range.begin, copy.at);
        const std::uint64_t end = std::min(range.end, copy.end());
        if (begin < end) {
            // The core's own prefetcher stops at each page, which is all that a small array has.
            if (i + 1 < copies.size() && copies[i + 1].host != nullptr) {
                support::prefetch(copies[i + 1].host, std::min(copies[i + 1].bytes, 4 * kib));
            }
            copy_part(copy, {begin - copy.at, end - copy.at}, staging + (begin - range.begin),
                      direction);
        }
    }
}

} // namespace clsched::device
