#include "region/region_map.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace clsched::region {
namespace {

TEST(RegionMap, ItAgreesWithAValueForEachByte) {
    constexpr std::uint64_t size = 40;
    for (unsigned seed = 0; seed < 20; ++seed) {
        std::mt19937 random(seed);
        RegionMap<unsigned> map;
        std::array<std::array<unsigned, size>, 2> plain{};
        for (int step = 0; step < 200; ++step) {
            const std::uint64_t begin = random() % size;
            const std::size_t object = random() % 2;
            const Region region{DataId{object}, begin, begin + (random() % (size - begin + 1))};
            const auto value = static_cast<unsigned>(1 + (random() % 3));
            const bool assigns = random() % 2 == 0;
            if (assigns) {
                map.assign(region, value);
            } else {
                map.update(region, [&](const Region&, unsigned& old) { old += value; });
            }
            for (std::uint64_t at = region.begin; at < region.end; ++at) {
                plain.at(object).at(at) = (assigns ? 0 : plain.at(object).at(at)) + value;
            }
            if (random() % 4 == 0) {
                map.coalesce(region);
            }
            map.check_invariants();
            decltype(plain) seen{};
            map.read_all([&](const Region& run, unsigned own) {
                std::fill_n(&seen.at(static_cast<std::size_t>(run.data)).at(run.begin), run.size(),
                            own);
            });
            ASSERT_EQ(seen, plain) << "seed " << seed << ", step " << step;
        }
    }
}

TEST(RegionMap, EqualNeighboursJoinButNotAcrossObjects) {
    RegionMap<int> map;
    map.assign({DataId{1}, 0, 10}, 7);
    map.assign({DataId{1}, 10, 20}, 7);
    map.assign({DataId{2}, 20, 30}, 7);
    EXPECT_EQ(map.find({DataId{1}, 5, 15}), nullptr);
    map.coalesce({DataId{1}, 10, 20});
    EXPECT_NE(map.find({DataId{1}, 5, 15}), nullptr);
    EXPECT_EQ(map.size(), 2U);
    map.prune(Region{DataId{1}, 0, 1});
    EXPECT_EQ(map.size(), 1U);
}

} // namespace
} // namespace clsched::region
