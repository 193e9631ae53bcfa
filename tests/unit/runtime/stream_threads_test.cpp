#include "runtime/host/stream_threads.hpp"
#include "support/tuning.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

TEST(StreamThreads, StreamsPastTheFirstFewShareThreadsWhichEndWithThem) {
    StreamThreads threads;
    std::vector<StreamThreads::Lease> leases(tuning::streams_with_own_threads);
    for (StreamThreads::Lease& lease : leases) {
        lease = threads.lease();
        EXPECT_NE(lease.source, lease.sink);
    }
    StreamThreads::Lease further = threads.lease();
    EXPECT_EQ(threads.lease().sink, further.source);
    const std::weak_ptr<support::Threads> shared = std::exchange(further, {}).source;
    EXPECT_TRUE(shared.expired());
    leases.pop_back();
    further = threads.lease();
    EXPECT_NE(further.source, further.sink);
}

} // namespace
} // namespace clsched::runtime
