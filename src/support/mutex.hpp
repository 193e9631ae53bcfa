#pragma once

#include <mutex>

namespace clsched::support {

/// Tells the core that this thread is waiting for another.
inline void relax() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// For a lock that is taken often and mostly held for a microsecond. With `std::mutex`, a thread
/// that submits in a loop has it again before a sleeping worker has woken, and pays a system call
/// for each such miss.
class BusyMutex {
public:
    void lock() {
        constexpr int tries = 200;
        for (int i = 0; i < tries; ++i) {
            if (mutex_.try_lock()) {
                return;
            }
            relax();
        }
        mutex_.lock();
    }

    void unlock() { mutex_.unlock(); }

private:
    std::mutex mutex_;
};

} // namespace clsched::support
