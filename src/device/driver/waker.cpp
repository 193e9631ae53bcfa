#include "device/driver/waker.hpp"

#include "support/clock.hpp"

#include <unordered_map>

namespace clsched::device {
namespace {

/// A callback carries a number rather than a pointer, so one that never comes leaks nothing, and
/// one that comes after its scheduler is gone finds nothing.
struct Directory {
    std::mutex mutex;
    std::unordered_map<std::uintptr_t, std::shared_ptr<Waker>> wakers;
    std::uintptr_t count = 0;
};

Directory& directory() {
    // Never destroyed, because drivers' threads run on while the process exits.
    static auto* const all = new Directory;
    return *all;
}

void CL_CALLBACK on_event(cl_event /*event*/, cl_int /*status*/, void* number) noexcept {
    std::unique_lock lock(directory().mutex);
    const auto found = directory().wakers.find(reinterpret_cast<std::uintptr_t>(number));
    if (found != directory().wakers.end()) {
        const std::shared_ptr<Waker> waker = found->second;
        lock.unlock();
        waker->wake();
    }
}

} // namespace

std::shared_ptr<Waker> Waker::make(std::function<void()> post) {
    auto waker = std::make_shared<Waker>();
    waker->post_ = std::move(post);
    const std::scoped_lock lock(directory().mutex);
    waker->number_ = ++directory().count;
    directory().wakers.emplace(waker->number_, waker);
    return waker;
}

void Waker::wake() {
    if (!pending_.exchange(true)) {
        const std::scoped_lock lock(mutex_);
        if (diverted_) {
            woken_.notify_one();
        } else if (post_) {
            post_();
        }
    }
}

bool Waker::divert() {
    return !diverted_.exchange(true);
}

void Waker::sleep_until(double deadline) {
    std::unique_lock lock(mutex_);
    woken_.wait_until(lock, support::to_time_point(deadline), [&] { return is_pending(); });
}

void Waker::restore() {
    const std::scoped_lock lock(mutex_);
    diverted_ = false;
    if (pending_ && post_) {
        post_();
    }
}

void Waker::wake_after(cl_event event) const {
    // A refusal is no worse than a callback that never comes.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    clSetEventCallback(event, CL_COMPLETE, on_event, reinterpret_cast<void*>(number_));
}

void Waker::disconnect() {
    {
        const std::scoped_lock lock(mutex_);
        post_ = nullptr;
    }
    const std::scoped_lock lock(directory().mutex);
    directory().wakers.erase(number_);
}

} // namespace clsched::device
