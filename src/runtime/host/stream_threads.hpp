#pragma once

#include "support/threads.hpp"

#include <memory>
#include <mutex>

namespace clsched::runtime {

/// Finds threads for streams. They end with the last stream that uses them, and are never joined,
/// since a source may not return. Thread-safe.
class StreamThreads {
public:
    /// The two are the same for a stream that shares its threads.
    struct Lease {
        std::shared_ptr<support::Threads> source;
        std::shared_ptr<support::Threads> sink;
    };

    /// Throws `Error` or `std::bad_alloc` if a thread cannot start.
    Lease lease();

private:
    std::mutex mutex_;
    /// The sources' threads of the streams that have their own.
    nofail::vector<std::weak_ptr<support::Threads>> own_;
    std::weak_ptr<support::Threads> shared_;
};

} // namespace clsched::runtime
