#include "device/execution/transfer.hpp"
#include "fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::device {
namespace {

struct Transfers : OnADevice {
    /// Returns the most staging that it has held.
    std::uint64_t move(Direction direction, test::Numbers& numbers, support::Gate& gate) {
        const Copy copy{.gate = &gate,
                        .host = reinterpret_cast<std::byte*>(numbers.data()),
                        .bytes = 4 * numbers.size()};
        const Staging& staging =
            direction == Direction::up ? resources.upload_staging : resources.download_staging;
        std::uint64_t most = 0;
        Transfer transfer(direction, resources);
        transfer.add({buffer->memory.get(), 12, copy.bytes, {&copy, 1}});
        EXPECT_TRUE(test::eventually([&] {
            transfer.poll();
            if (transfer.has_arrivals()) {
                transfer.events().synchronise();
            }
            if (direction == Direction::down) {
                transfer.copy_arrivals();
            }
            transfer.stage_some();
            most = std::max(most, staging.flowing_bytes);
            transfer.send(resources.queues.write(), nullptr, Transfer::Wake::none);
            return transfer.is_done();
        }));
        transfer.events().synchronise();
        EXPECT_EQ(staging.flowing_bytes, 0U);
        return most;
    }

    std::shared_ptr<DeviceBuffer> buffer = resources.memory.allocate_resident({}, 100 * mib);
    support::Gate open;
};

TEST_F(Transfers, AnySizeGoesThereAndBackThroughBoundedStaging) {
    for (const std::uint64_t bytes :
         {std::uint64_t{4}, tuning::quick_copy + 4, tuning::largest_block, (80 * mib) + 4}) {
        test::Numbers there = test::counting(bytes / 4);
        test::Numbers back(there.size());
        EXPECT_LE(move(Direction::up, there, open), tuning::flowing_bytes);
        EXPECT_LE(move(Direction::down, back, open), tuning::flowing_bytes);
        EXPECT_TRUE(back == there) << bytes << " bytes";
    }
}

TEST_F(Transfers, OneMovesThoughOthersHoldAllTheStaging) {
    Transfer stalled(Direction::down, resources);
    stalled.add({buffer->memory.get(), 0, 100 * mib, {}});
    stalled.stage_some();
    EXPECT_FALSE(stalled.is_staged());
    Transfer halo(Direction::down, resources);
    halo.add({buffer->memory.get(), 0, 8, {}});
    halo.stage_some();
    EXPECT_TRUE(halo.is_staged());
}

TEST_F(Transfers, NothingIsCopiedPastAClosedGate) {
    test::Numbers there = test::counting(100'000);
    test::Numbers back(there.size(), 7);
    move(Direction::up, there, open);
    support::Gate closed;
    closed.close();
    move(Direction::down, back, closed);
    EXPECT_TRUE(test::follows(back, [](std::size_t) { return 7; }));
}

} // namespace
} // namespace clsched::device
