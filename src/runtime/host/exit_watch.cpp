#include "runtime/host/exit_watch.hpp"

#include "device/driver/quirks.hpp"
#include "runtime/engine.hpp"
#include "support/clock.hpp"

#include <mutex>
#include <thread>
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

/// Waits, up to a limit, for the builds under way and the launches that may compile again.
void wait_for_compilers(Engine& engine) {
    const plan::Seconds start = support::now();
    plan::Seconds deadline = start + tuning::patience_with_launches;
    const auto may_be_compiling = [&](Core& core) {
        bool any = false;
        for (const plan::DeviceId device : core.devices.ids()) {
            const DeviceState& state = core.devices[device];
            if (state.worker && state.worker->preparing_since() != plan::never) {
                deadline = support::now() + tuning::patience_with_launches;
                return true;
            }
            // PoCL compiles again at a kernel's first launch of each kind, which may be any.
            any |= state.load > 0 && device::quirks::compiles_at_launch(core.configuration[device]);
        }
        return any;
    };
    while (support::now() < std::min(deadline, start + tuning::patience_at_exit) &&
           engine.locked(may_be_compiling)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

void wait_for_compilers() {
    std::unique_lock lock(watched().mutex);
    const nofail::vector<std::weak_ptr<Engine>> engines(watched().engines.begin(),
                                                        watched().engines.end());
    lock.unlock();
    for (const std::weak_ptr<Engine>& weak : engines) {
        const std::shared_ptr<Engine> engine = weak.lock();
        if (engine && !engine->scheduler->process.is_forked()) {
            wait_for_compilers(*engine);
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
