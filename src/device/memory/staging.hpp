#pragma once

#include "device/driver/pinned.hpp"
#include "support/nofail.hpp"

#include <memory>

namespace clsched::device {

/// Reusable pinned blocks for one direction of one device. A block is free again when its last
/// user drops it. Only for the device's worker.
class Staging {
public:
    explicit Staging(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

    /// Null if the host has no memory for a new block.
    std::shared_ptr<PinnedBlock> acquire(std::size_t bytes);

    /// Pins the first blocks, which takes milliseconds that a first job should not wait for.
    void prepare();

    /// What the transfers that take their blocks a few at a time hold together.
    std::uint64_t flowing_bytes = 0;

private:
    std::shared_ptr<const Context> context_;
    nofail::vector<std::shared_ptr<PinnedBlock>> blocks_;
};

} // namespace clsched::device
