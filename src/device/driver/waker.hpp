#pragma once

#include "device/driver/opencl.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

namespace clsched::device {

/// Wakes a worker from any thread, a driver's included. A ring carries no news: the worker always
/// asks the events, because a callback may report success for a failed command, or never come.
class Doorbell {
public:
    /// `wake` only posts to the worker's thread, which then calls `answer`.
    static std::shared_ptr<Doorbell> make(std::function<void()> wake);

    void ring();
    /// Rings until then were one.
    void answer() { ringing_ = false; }
    /// Rings when the event ends, if the driver keeps its word.
    void ring_after(cl_event event) const;
    /// No ring does anything after this returns.
    void disconnect();

private:
    std::atomic<bool> ringing_ = false;
    std::mutex mutex_;
    std::function<void()> wake_;
    std::uintptr_t number_ = 0;
};

} // namespace clsched::device
