#include "support/fork.hpp"

#include <atomic>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace clsched::support {
namespace {

/// How many forks lie between the first process and this one. Unlike `getpid`, it costs a
/// submission no system call.
constinit std::atomic<unsigned> forks = 0;

} // namespace

ProcessMark::ProcessMark() : generation_(forks) {
#ifndef _WIN32
    [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { ++forks; });
#endif
}

bool ProcessMark::is_forked() const {
    return forks.load(std::memory_order_relaxed) != generation_;
}

} // namespace clsched::support
