#pragma once

#include "support/tuning.hpp"

#include <atomic>
#include <mutex>
#include <thread>

namespace clsched::support {

/// Tells the core that this thread is waiting for another.
inline void relax() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// With fewer cores, the threads that a spinning one waits for need its core more.
inline bool has_cores_to_spin() {
    static const bool has = std::thread::hardware_concurrency() >= tuning::cores_for_spinning;
    return has;
}

/// One round of a wait that is too brief to sleep through.
inline void spin_once() {
    has_cores_to_spin() ? relax() : std::this_thread::yield();
}

/// For a lock that is taken often and mostly held for a microsecond. With `std::mutex`, a thread
/// that submits in a loop has it again before a sleeping worker has woken, and pays a system call
/// for each such miss.
class BusyMutex {
public:
    void lock() {
        if (mutex_.try_lock()) {
            return;
        }
        ++waiting_;
        constexpr int tries = 400;
        int tried = 0;
        for (; tried < tries && !mutex_.try_lock(); ++tried) {
            relax();
        }
        if (tried == tries) {
            mutex_.lock();
        }
        --waiting_;
    }

    bool try_lock() { return mutex_.try_lock(); }
    void unlock() { mutex_.unlock(); }
    /// A thread that would take it again and again can let those go first.
    [[nodiscard]] bool has_waiters() const { return waiting_.load(std::memory_order_relaxed) > 0; }

private:
    std::mutex mutex_;
    std::atomic<unsigned> waiting_ = 0;
};

} // namespace clsched::support
