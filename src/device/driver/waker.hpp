#pragma once

#include "device/driver/opencl.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

namespace clsched::device {

/// Wakes a worker from any thread, a driver's included. A wake-up carries no news: the worker
/// always asks the events, because a callback may report success for a failed command, or never
/// come.
class Waker {
public:
    /// `post` only posts to the worker's thread, which then calls `answer`.
    static std::shared_ptr<Waker> make(std::function<void()> post);

    void wake();
    /// Wake-ups until this call were one.
    void answer() { pending_ = false; }
    [[nodiscard]] bool is_pending() const { return pending_; }

    /// Wake-ups go to the calling thread until it calls `restore`. False if another has them.
    bool divert();
    /// Sleeps while no wake-up is pending.
    void sleep_until(double deadline);
    void restore();
    [[nodiscard]] bool is_diverted() const { return diverted_; }
    /// Wakes the worker when the event ends, if the driver keeps its word.
    void wake_after(cl_event event) const;
    /// No wake-up does anything after this returns.
    void disconnect();

private:
    std::atomic<bool> pending_ = false;
    std::mutex mutex_;
    std::atomic<bool> diverted_ = false;
    std::condition_variable woken_;
    std::function<void()> post_;
    std::uintptr_t number_ = 0;
};

} // namespace clsched::device
