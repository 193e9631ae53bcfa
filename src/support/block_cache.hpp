#pragma once

// Keeps freed blocks for the next allocation of their size. A small task makes some forty records,
// and most die on another thread than the one that made them, which is `malloc`'s slowest case.

#include <cstddef>

namespace clsched::support {

/// Blocks up to this size are kept. AddressSanitizer must see each one freed.
#ifdef __SANITIZE_ADDRESS__
inline constexpr std::size_t largest_cached_block = 0;
#else
inline constexpr std::size_t largest_cached_block = 2048;
#endif

inline constexpr std::size_t block_size_step = 32;

/// What to allocate for `bytes`, so that the block may be cached.
constexpr std::size_t block_size_for(std::size_t bytes) {
    return bytes > largest_cached_block
               ? bytes
               : ((bytes - (bytes > 0 ? 1 : 0)) | (block_size_step - 1)) + 1;
}

/// Null if there is none. `size` is from `block_size_for`. Neither function ever waits.
[[nodiscard]] void* take_cached_block(std::size_t size) noexcept;
/// Keeps a block from `operator new`, or deletes it.
void cache_block(void* block, std::size_t size) noexcept;

} // namespace clsched::support
