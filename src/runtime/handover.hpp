#pragma once

#include "support/nofail.hpp"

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
        ++present_;
    }

    /// The caller must deal with what it gets.
    [[nodiscard]] nofail::vector<Item> leave() {
        const std::scoped_lock lock(mutex_);
        --present_;
        return std::exchange(items_, {});
    }

    /// False if nobody is there.
    [[nodiscard]] bool give(Item item) {
        const std::scoped_lock lock(mutex_);
        if (present_ > 0) {
            items_.push_back(std::move(item));
        }
        return present_ > 0;
    }

private:
    std::mutex mutex_;
    std::size_t present_ = 0;
    nofail::vector<Item> items_;
};

} // namespace clsched::runtime
