#include "runtime/exit_watch.hpp"

#include "runtime/engine.hpp"

#include <mutex>
#include <vector>

namespace clsched::runtime {
namespace {

struct Watched {
    std::mutex mutex;
    std::vector<std::weak_ptr<Engine>> engines;
};

Watched& watched() {
    // Never destroyed, and made on first use, as schedulers may come before and after any static.
    static auto* const all = new Watched;
    return *all;
}

struct ExitWatch {
    ExitWatch() = default;
    ExitWatch(const ExitWatch&) = delete;
    ExitWatch& operator=(const ExitWatch&) = delete;
    ~ExitWatch() {
        std::unique_lock lock(watched().mutex);
        const std::vector<std::weak_ptr<Engine>> engines = watched().engines;
        lock.unlock();
        for (const std::weak_ptr<Engine>& weak : engines) {
            if (const std::shared_ptr<Engine> engine = weak.lock()) {
                engine->wait_for_compilers();
            }
        }
    }
};

/// Statics are initialised on the main thread, whose thread_locals are destroyed before any static.
[[maybe_unused]] const bool watching = [] {
    [[maybe_unused]] thread_local const ExitWatch watch;
    return true;
}();

} // namespace

void watch_for_exit(const std::shared_ptr<Engine>& engine) {
    const std::scoped_lock lock(watched().mutex);
    std::erase_if(watched().engines, [](const auto& other) { return other.expired(); });
    watched().engines.push_back(engine);
}

} // namespace clsched::runtime
