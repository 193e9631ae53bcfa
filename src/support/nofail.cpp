#include "support/nofail.hpp"

#include "support/block_cache.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

namespace clsched::nofail {
namespace {

/// Blocks whose sizes are powers of two, cut from arenas that are never given back. Thread-safe.
class Reserve {
public:
    void provide(std::size_t bytes) {
        if (left_.load(std::memory_order_relaxed) >= bytes) {
            return;
        }
        const std::scoped_lock lock(mutex_);
        if (left_ < bytes) {
            auto* const arena = std::ranges::find(arenas_, 0U, &Arena::size);
            if (arena == arenas_.end()) {
                throw std::bad_alloc();
            }
            // At least doubling, so that a few arenas are enough.
            const std::size_t size = std::max(bytes, total_);
            *arena = {static_cast<std::byte*>(::operator new(size)), size, 0};
            total_ += size;
            left_ += size;
        }
    }

    /// Null if there is no room.
    void* take(std::size_t bytes) {
        const std::size_t size = block_size(bytes);
        const std::scoped_lock lock(mutex_);
        void*& first_free = free_.at(std::countr_zero(size));
        void* block = first_free;
        if (block != nullptr) {
            first_free = *static_cast<void**>(block);
        } else {
            auto* const arena = std::ranges::find_if(
                arenas_, [&](const Arena& own) { return own.size - own.used >= size; });
            if (arena == arenas_.end()) {
                return nullptr;
            }
            block = arena->start + std::exchange(arena->used, arena->used + size);
        }
        left_ -= size;
        ++blocks_borrowed;
        return block;
    }

    /// False if the block is not from here.
    bool give_back(void* block, std::size_t bytes) {
        const std::scoped_lock lock(mutex_);
        const auto holds_it = [&](const Arena& arena) {
            return !std::less<void*>{}(block, arena.start) &&
                   std::less<void*>{}(block, arena.start + arena.size);
        };
        if (std::ranges::none_of(arenas_, holds_it)) {
            return false;
        }
        const std::size_t size = block_size(bytes);
        *static_cast<void**>(block) = std::exchange(free_.at(std::countr_zero(size)), block);
        left_ += size;
        --blocks_borrowed;
        return true;
    }

private:
    struct Arena {
        std::byte* start = nullptr;
        std::size_t size = 0;
        std::size_t used = 0;
    };

    static std::size_t block_size(std::size_t bytes) {
        return std::bit_ceil(std::max(bytes, alignof(std::max_align_t)));
    }

    std::mutex mutex_;
    std::array<Arena, 32> arenas_{};
    /// By the logarithm of their size. Each free block holds the address of the next.
    std::array<void*, 64> free_{};
    std::size_t total_ = 0;
    std::atomic<std::size_t> left_ = 0;
};

/// Never destroyed, since a scheduler may have static lifetime.
Reserve& reserve() {
    alignas(Reserve) static std::array<std::byte, sizeof(Reserve)> storage;
    static auto* const only = ::new (storage.data()) Reserve;
    return *only;
}

} // namespace

void provide(std::size_t bytes) {
    reserve().provide(bytes);
}

void* borrow(std::size_t bytes) noexcept {
    for (;;) {
        if (void* block = reserve().take(bytes)) {
            return block;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        if (void* block = ::operator new(bytes, std::nothrow)) {
            return block;
        }
    }
}

bool give_back(void* block, std::size_t bytes) noexcept {
    return reserve().give_back(block, bytes);
}

void* allocate(std::size_t bytes) noexcept {
    const std::size_t size = support::block_size_for(bytes);
    void* const cached = support::take_cached_block(size);
    try {
        return cached != nullptr ? cached : ::operator new(size);
    } catch (const std::bad_alloc&) {
        return borrow(bytes);
    }
}

void deallocate(void* block, std::size_t bytes) noexcept {
    if (blocks_borrowed.load(std::memory_order_relaxed) == 0 || !give_back(block, bytes)) {
        support::cache_block(block, support::block_size_for(bytes));
    }
}

void keep_for_ever(std::shared_ptr<void> object) {
    struct Kept {
        std::shared_ptr<void> object;
        Kept* next = nullptr;
    };
    static constinit std::atomic<Kept*> newest = nullptr;
    Kept* const kept = std::construct_at(Allocator<Kept>().allocate(1), Kept{std::move(object)});
    kept->next = newest.exchange(kept);
}

} // namespace clsched::nofail
