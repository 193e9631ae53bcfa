#pragma once

#include "device/pinned.hpp"

#include <memory>
#include <vector>

namespace clsched::device {

/// Reusable pinned blocks for one direction of one device. A block is free again when its last
/// user drops it. Only for the device's worker.
class Staging {
public:
    explicit Staging(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

    std::shared_ptr<PinnedBlock> acquire(std::size_t bytes);
    [[nodiscard]] std::size_t bytes_in_use() const;

private:
    std::shared_ptr<const Context> context_;
    std::vector<std::shared_ptr<PinnedBlock>> blocks_;
};

} // namespace clsched::device
