#include "support/block_cache.hpp"
#include "support/nofail.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

namespace clsched::support {
namespace {

TEST(BlockCache, ABlockHasRoomForWhatWasAskedFor) {
    for (std::size_t bytes = 0; bytes < 5000; ++bytes) {
        ASSERT_GE(block_size_for(bytes), bytes);
        ASSERT_LE(block_size_for(bytes), bytes + block_size_step);
    }
}

TEST(BlockCache, BlocksThatDieOnOtherThreadsAreNeverGivenOutTwice) {
    using Block = nofail::vector<std::size_t>;
    std::array<std::vector<Block>, 3> shelves;
    for (std::size_t round = 0; round < 6; ++round) {
        std::vector<std::jthread> threads;
        threads.reserve(shelves.size());
        for (std::vector<Block>& shelf : shelves) {
            threads.emplace_back([&shelf, seed = (3 * round) + threads.size()] {
                std::minstd_rand random(static_cast<unsigned>(seed));
                shelf.resize(2000);
                for (Block& block : shelf) {
                    const auto mark = reinterpret_cast<std::uintptr_t>(&block);
                    ASSERT_EQ(std::ranges::count(block, mark), std::ssize(block));
                    block = Block(1 + (random() % 12), mark);
                }
            });
        }
    }
}

} // namespace
} // namespace clsched::support
