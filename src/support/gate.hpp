#pragma once

#include <atomic>
#include <cstdint>

namespace clsched::support {

/// Guards the library's copies to and from a job's or a Buffer's memory. Once `close` has returned,
/// none is running and none will start, however late a device wakes up.
class Gate {
public:
    /// Runs `copy` unless the gate is closed. It must be short, since `close` waits for it.
    template <class Copy>
    void pass(Copy&& copy) {
        if ((state_.fetch_add(1, std::memory_order_acquire) & closed_bit) == 0) {
            copy();
        }
        if (state_.fetch_sub(1, std::memory_order_release) == closed_bit + 1) {
            state_.notify_all();
        }
    }

    void close() {
        std::uint32_t state = state_.fetch_or(closed_bit) | closed_bit;
        while (state != closed_bit) {
            state_.wait(state);
            state = state_.load();
        }
    }

    [[nodiscard]] bool closed() const { return (state_.load() & closed_bit) != 0; }

private:
    static constexpr std::uint32_t closed_bit = 1U << 31U;

    std::atomic<std::uint32_t> state_ = 0;
};

} // namespace clsched::support
