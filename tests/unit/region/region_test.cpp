#include "region/region.hpp"

#include <gtest/gtest.h>

#include <random>

namespace clsched::region {
namespace {

TEST(Rects, InterleavedColumnsBecomeOneRectEach) {
    Regions halos;
    for (std::uint64_t row = 0; row < 50; ++row) {
        halos.push_back({DataId{1}, (100 * row) + 10, (100 * row) + 14});
        halos.push_back({DataId{1}, (100 * row) + 70, (100 * row) + 74});
    }
    EXPECT_EQ(to_rects(halos),
              (Rects{{{DataId{1}, 10, 14}, 50, 100}, {{DataId{1}, 70, 74}, 50, 100}}));
}

TEST(Rects, HoldJustTheRegionsThatTheyWereMadeFrom) {
    std::mt19937 random(1);
    for (int round = 0; round < 300; ++round) {
        Regions regions;
        for (std::uint64_t at = 0; at < 200; at = regions.back().end + 1 + (random() % 2)) {
            regions.push_back({DataId{1}, at, at + 1 + (random() % 2)});
        }
        Regions rows;
        for (const Rect& rect : to_rects(regions)) {
            for (const Region& row : rect) {
                rows.push_back(row);
            }
        }
        std::ranges::sort(rows, {}, &Region::begin);
        ASSERT_EQ(rows, regions);
    }
}

} // namespace
} // namespace clsched::region
