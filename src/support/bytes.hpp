#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace clsched {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = kib * kib;
/// No machine has this much, and asking for it makes some allocators abort.
inline constexpr std::uint64_t impossible_bytes = std::uint64_t{1} << 46U;

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t step) {
    return (value / step) + (value % step == 0 ? 0 : 1);
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
    return divide_up(value, step) * step;
}

/// `value * factor`, or `limit` if that is less, without overflowing on the way.
constexpr std::uint64_t product_up_to(std::uint64_t value, std::uint64_t factor,
                                      std::uint64_t limit) {
    return factor != 0 && value > limit / factor ? limit : value * factor;
}

/// Integrated GPUs use host memory in place only when it starts on a page.
inline constexpr std::align_val_t page_alignment{4096};

struct FreePages {
    void operator()(std::byte* pages) const { ::operator delete(pages, page_alignment); }
};
using Pages = std::unique_ptr<std::byte, FreePages>;

/// Null when the host is out of memory.
inline Pages allocate_pages(std::size_t bytes) {
    return Pages(static_cast<std::byte*>(::operator new(bytes, page_alignment, std::nothrow)));
}

/// For a Buffer's host copy. calloc's pages cost nothing until they are written, and much of a
/// Buffer may never be.
inline std::shared_ptr<std::byte> allocate_zeros(std::uint64_t bytes) {
    constexpr auto alignment = static_cast<std::uint64_t>(page_alignment);
    const std::shared_ptr<void> block(std::calloc(bytes + alignment, 1),
                                      std::free); // NOLINT(cppcoreguidelines-no-malloc)
    if (!block) {
        throw std::bad_alloc();
    }
    auto* first = static_cast<std::byte*>(block.get());
    return {block, first + (-reinterpret_cast<std::uintptr_t>(first) % alignment)};
}

} // namespace clsched
