#pragma once

#include <memory>
#include <utility>

namespace clsched {

/// Keeps memory pinned in place; `Scheduler::pin` makes one, and it may outlive that scheduler.
/// Its destructor waits until no device can transfer the memory directly.
class Pin {
public:
    Pin() = default;
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    Pin(Pin&&) noexcept = default;
    Pin& operator=(Pin&&) noexcept = default;
    ~Pin() = default;

private:
    friend class Scheduler;

    explicit Pin(std::shared_ptr<void> block) : block_(std::move(block)) {}

    std::shared_ptr<void> block_;
};

} // namespace clsched
