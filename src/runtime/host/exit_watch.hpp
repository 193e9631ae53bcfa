#pragma once

#include <memory>

namespace clsched::runtime {

class Engine;

/// If the engine is still alive when `main` returns, as a static scheduler's is, its devices are
/// given time to come out of their compilers. Those keep state in statics that were made after the
/// scheduler, and so are destroyed before it, under a build that is still running.
void watch_for_exit(const std::shared_ptr<Engine>& engine);

/// The same for `exit` in the application's code that this thread runs, while the object lives.
class WatchExitHere {
public:
    WatchExitHere();
    WatchExitHere(const WatchExitHere&) = delete;
    WatchExitHere& operator=(const WatchExitHere&) = delete;
    ~WatchExitHere();
};

} // namespace clsched::runtime
