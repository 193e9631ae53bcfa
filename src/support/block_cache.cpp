#include "support/block_cache.hpp"

#include "support/prefetch.hpp"
#include "support/tuning.hpp"

#include <array>
#include <atomic>
#include <new>
#include <utility>

#include <pthread.h>

namespace clsched::support {
namespace {

constexpr std::size_t size_classes = (largest_cached_block / block_size_step) + 1;

/// Blocks of one size. They pass between threads a full magazine at a time.
struct Magazine {
    std::size_t count = 0;
    std::array<void*, tuning::blocks_in_a_magazine> blocks{};

    [[nodiscard]] bool is_full() const { return count == blocks.size(); }
};

void discard(Magazine* magazine) {
    for (std::size_t i = 0; magazine != nullptr && i < magazine->count; ++i) {
        ::operator delete(magazine->blocks[i]);
    }
    delete magazine;
}

/// Full magazines that any thread may take. It has no lock, which a `fork` could leave held.
using Depot = std::array<std::atomic<Magazine*>, tuning::magazines_in_a_depot>;
constinit std::array<Depot, size_classes> depots{};

Magazine* take_from(Depot& depot) {
    for (std::atomic<Magazine*>& place : depot) {
        if (place.load(std::memory_order_relaxed) != nullptr) {
            if (Magazine* magazine = place.exchange(nullptr, std::memory_order_acquire)) {
                return magazine;
            }
        }
    }
    return nullptr;
}

void leave_in(Depot& depot, Magazine* magazine) {
    for (std::atomic<Magazine*>& place : depot) {
        Magazine* none = nullptr;
        if (place.load(std::memory_order_relaxed) == nullptr &&
            place.compare_exchange_strong(none, magazine, std::memory_order_release)) {
            return;
        }
    }
    discard(magazine);
}

/// It has no destructor, so that it is quick to reach and outlasts other thread_locals.
struct ThreadCache {
    std::array<Magazine*, size_classes> loaded{};
    /// Full or empty. Without it, a thread at a magazine's edge would visit the depot each time.
    std::array<Magazine*, size_classes> spare{};
    bool has_ended = false;
};
constinit thread_local ThreadCache cache;

void empty_cache(void* /*unused*/) {
    for (std::size_t i = 0; i < size_classes; ++i) {
        discard(std::exchange(cache.loaded[i], nullptr));
        discard(std::exchange(cache.spare[i], nullptr));
    }
    cache.has_ended = true;
}

/// False if that cannot be arranged. With a thread_local's destructor, glibc would then abort.
bool empties_at_thread_exit() {
    static pthread_key_t key;
    static const bool has_key = pthread_key_create(&key, empty_cache) == 0;
    return has_key && pthread_setspecific(key, &cache) == 0;
}

/// Loads a magazine with a block in it, or else with room for one. False if there is none.
[[gnu::noinline]] bool reload(std::size_t size_class, bool needs_a_block) {
    if (cache.has_ended || !empties_at_thread_exit()) {
        return false;
    }
    Magazine*& loaded = cache.loaded[size_class];
    Magazine*& spare = cache.spare[size_class];
    if (spare == nullptr || spare->is_full() != needs_a_block) {
        Magazine* const other =
            needs_a_block ? take_from(depots[size_class]) : new (std::nothrow) Magazine;
        if (other == nullptr) {
            return false;
        }
        if (Magazine* const old = std::exchange(spare, other); old != nullptr && old->is_full()) {
            leave_in(depots[size_class], old);
        } else {
            delete old;
        }
    }
    std::swap(loaded, spare);
    return true;
}

} // namespace

void* take_cached_block(std::size_t size) noexcept {
    if (size > largest_cached_block) {
        return nullptr;
    }
    Magazine*& magazine = cache.loaded[size / block_size_step];
    const bool has_one =
        (magazine != nullptr && magazine->count > 0) || reload(size / block_size_step, true);
    if (!has_one) {
        return nullptr;
    }
    // Another core has often had the next block last, and can give it up before it is needed.
    if (--magazine->count > 0) {
        prefetch_to_write(magazine->blocks[magazine->count - 1], size);
    }
    return magazine->blocks[magazine->count];
}

void cache_block(void* block, std::size_t size) noexcept {
    if (size <= largest_cached_block) {
        Magazine*& magazine = cache.loaded[size / block_size_step];
        if ((magazine != nullptr && !magazine->is_full()) ||
            reload(size / block_size_step, false)) {
            magazine->blocks[magazine->count++] = block;
            return;
        }
    }
    ::operator delete(block);
}

} // namespace clsched::support
