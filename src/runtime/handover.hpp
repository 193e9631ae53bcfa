#pragma once

#include "support/clock.hpp"
#include "support/mutex.hpp"
#include "support/nofail.hpp"

#include <atomic>
#include <mutex>
#include <utility>

namespace clsched::runtime {

/// Lets a thread leave work to whichever other is between `enter` and `leave`. Nothing is left
/// without one there to take it. Thread-safe.
template <class Item>
class Handover {
public:
    void enter() {
        const std::scoped_lock lock(mutex_);
        present_.store(present_ + 1, std::memory_order_relaxed);
    }

    /// The caller must deal with what it gets.
    [[nodiscard]] nofail::vector<Item> leave() {
        const std::scoped_lock lock(mutex_);
        present_.store(present_ - 1, std::memory_order_relaxed);
        has_items_ = false;
        return std::exchange(items_, {});
    }

    /// The same, but the caller stays.
    [[nodiscard]] nofail::vector<Item> take() {
        if (!has_items_) {
            return {};
        }
        const std::scoped_lock lock(mutex_);
        has_items_ = false;
        return std::exchange(items_, {});
    }

    /// False if nobody is there, or comes within `patience` seconds.
    [[nodiscard]] bool give(Item item, double patience) {
        for (const double until = support::now() + patience;
             present_.load(std::memory_order_relaxed) == 0 && support::now() < until;) {
            support::relax();
        }
        const std::scoped_lock lock(mutex_);
        if (present_ > 0) {
            items_.push_back(std::move(item));
            has_items_ = true;
        }
        return present_ > 0;
    }

    [[nodiscard]] bool has_items() const { return has_items_; }

private:
    support::BusyMutex mutex_;
    std::atomic<bool> has_items_ = false;
    /// It changes only under the lock.
    std::atomic<std::size_t> present_ = 0;
    nofail::vector<Item> items_;
};

} // namespace clsched::runtime
