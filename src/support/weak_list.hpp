#pragma once

#include "support/nofail.hpp"

#include <memory>

namespace clsched::support {

/// Appends, first dropping what has expired if the vector would otherwise grow.
template <class T>
void append_weak(nofail::vector<std::weak_ptr<T>>& items, const std::shared_ptr<T>& item) {
    if (items.size() == items.capacity()) {
        std::erase_if(items, [](const std::weak_ptr<T>& other) { return other.expired(); });
        items.reserve(2 * items.size());
    }
    items.emplace_back(item);
}

} // namespace clsched::support
