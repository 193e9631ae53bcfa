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

void wait_for_compilers() {
    std::unique_lock lock(watched().mutex);
    const nofail::vector<std::weak_ptr<Engine>> engines(watched().engines.begin(),
                                                        watched().engines.end());
    lock.unlock();
    for (const std::weak_ptr<Engine>& weak : engines) {
        const std::shared_ptr<Engine> engine = weak.lock();
        if (engine && !engine->home()->process.is_forked()) {
            engine->wait_for_compilers();
        }
    }
}

/// `exit` destroys its own thread's thread_locals before any static.
struct ExitWatch {
    ExitWatch() = default;
    ExitWatch(const ExitWatch&) = delete;
    ExitWatch& operator=(const ExitWatch&) = delete;

    ~ExitWatch() {
        if (armed > 0) {
            wait_for_compilers();
        }
    }

    /// Zero when a thread of the library merely ends.
    unsigned armed = 0;
};

ExitWatch& this_threads_watch() {
    thread_local ExitWatch watch;
    return watch;
}

/// Statics are initialised on the main thread.
[[maybe_unused]] const unsigned watching_main = ++this_threads_watch().armed;

} // namespace

WatchExitHere::WatchExitHere() {
    ++this_threads_watch().armed;
}

WatchExitHere::~WatchExitHere() {
    --this_threads_watch().armed;
}

void watch_for_exit(const std::shared_ptr<Engine>& engine) {
    const std::scoped_lock lock(watched().mutex);
    std::erase_if(watched().engines, [](const auto& other) { return other.expired(); });
    watched().engines.push_back(engine);
}

} // namespace clsched::runtime
