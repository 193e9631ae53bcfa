#include "device/driver/waker.hpp"

#include <unordered_map>

namespace clsched::device {
namespace {

/// A callback carries a number rather than a pointer, so one that never comes leaks nothing, and
/// one that comes after its scheduler is gone finds nothing.
struct Directory {
    std::mutex mutex;
    std::unordered_map<std::uintptr_t, std::shared_ptr<Waker>> bells;
    std::uintptr_t count = 0;
};

Directory& directory() {
    // Never destroyed, because drivers' threads run on while the process exits.
    static auto* const all = new Directory;
    return *all;
}

void CL_CALLBACK on_event(cl_event /*event*/, cl_int /*status*/, void* number) noexcept {
    std::unique_lock lock(directory().mutex);
    const auto found = directory().bells.find(reinterpret_cast<std::uintptr_t>(number));
    if (found != directory().bells.end()) {
        const std::shared_ptr<Waker> bell = found->second;
        lock.unlock();
        bell->wake();
    }
}

} // namespace

std::shared_ptr<Waker> Waker::make(std::function<void()> post) {
    auto bell = std::make_shared<Waker>();
    bell->post_ = std::move(post);
    const std::scoped_lock lock(directory().mutex);
    bell->number_ = ++directory().count;
    directory().bells.emplace(bell->number_, bell);
    return bell;
}

void Waker::wake() {
    if (!pending_.exchange(true)) {
        const std::scoped_lock lock(mutex_);
        if (post_) {
            post_();
        }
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
    directory().bells.erase(number_);
}

} // namespace clsched::device
