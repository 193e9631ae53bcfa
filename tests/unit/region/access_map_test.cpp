#include "region/access_map.hpp"

#include <gtest/gtest.h>

namespace clsched::region {
namespace {

constexpr Region thousand_bytes{DataId{1}, 5000, 6000};

TEST(AccessMap, AHaloWidensWhatIsReadButNotWhatIsWritten) {
    const AccessMap map{thousand_bytes, {1, 10, 20, 20}, true, Writes::all};
    const Footprint middle = map.footprint({10, 30});
    EXPECT_EQ(middle.may_read, (Interval{5080, 5320}));
    EXPECT_EQ(middle.may_write, (Interval{5100, 5300}));
    EXPECT_EQ(middle.must_write, middle.may_write);
    EXPECT_EQ(map.footprint({0, 100}).may_read, (Interval{5000, 6000}));
}

TEST(AccessMap, WhatMayStayUnwrittenIsAnInput) {
    const Footprint some =
        AccessMap{thousand_bytes, {1, 10}, false, Writes::some}.footprint({0, 5});
    EXPECT_EQ(some.input(), (Region{DataId{1}, 5000, 5050}));
    const Footprint all = AccessMap{thousand_bytes, {1, 10}, false, Writes::all}.footprint({0, 5});
    EXPECT_TRUE(all.input().empty());
}

TEST(AccessMap, ChunksOfWholeBlocksTileTheArray) {
    const AccessMap map{thousand_bytes, {8, 48}, false, Writes::all};
    std::uint64_t end = thousand_bytes.begin;
    for (std::uint64_t first = 0; first < 200; first += 24) {
        const Interval written = map.footprint({first, first + 24}).may_write;
        EXPECT_EQ(written.begin, std::exchange(end, written.end));
    }
    EXPECT_EQ(end, thousand_bytes.end);
}

TEST(AccessMap, WithoutSlicingEveryChunkHasAll) {
    const AccessMap map{thousand_bytes, {}, true, Writes::none};
    EXPECT_EQ(map.footprint({3, 4}).input(), thousand_bytes);
    EXPECT_TRUE(map.footprint({3, 4}).output().empty());
}

} // namespace
} // namespace clsched::region
