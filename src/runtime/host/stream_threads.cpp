#include "runtime/host/stream_threads.hpp"

#include "support/tuning.hpp"

#include <algorithm>
#include <thread>

namespace clsched::runtime {

StreamThreads::Lease StreamThreads::lease() {
    using support::Threads;
    const auto started = [](unsigned most, Threads::Growth growth) {
        auto threads = std::make_shared<Threads>("clsched-stream", most, growth);
        threads->start();
        return threads;
    };
    const std::scoped_lock lock(mutex_);
    std::erase_if(own_, [](const auto& threads) { return threads.expired(); });
    if (own_.size() < tuning::streams_with_own_threads) {
        Lease own{started(1, Threads::Growth::none), started(1, Threads::Growth::none)};
        own_.push_back(own.source);
        return own;
    }
    std::shared_ptr<Threads> shared = shared_.lock();
    if (!shared) {
        shared_ = shared =
            started(std::max(tuning::least_stream_threads, std::thread::hardware_concurrency()),
                    Threads::Growth::when_stalled);
    }
    return {shared, shared};
}

} // namespace clsched::runtime
