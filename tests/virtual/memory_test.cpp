#include "virtual/fixture.hpp"

namespace test {
namespace {

using namespace clsched;
using vgpu::Shortage;

using DeviceMemory = OnVirtualGpus;

constexpr std::uint64_t megabyte = 1U << 20U;
constexpr std::array shortages{Shortage::at_creation, Shortage::at_first_enqueue,
                               Shortage::in_the_event};

TEST_F(DeviceMemory, DataLargerThanTheDeviceStreamsThroughIt) {
    Everything data(4 * megabyte);
    start({{.memory = 2 * megabyte}}).parallel_for(data.x.size(), data.task(*this)).wait();
    EXPECT_TRUE(data.exact());
}

TEST_F(DeviceMemory, TheLimitIsKeptEvenWhenATaskNeedsAllOfIt) {
    Scheduler& own = start({{}}, {.memory_limit = megabyte});
    Everything data(megabyte);
    const Numbers table = counting(150'000);
    std::vector<Numbers> arrays(6, counting(megabyte / 4));
    own.parallel_for(data.x.size(), data.task(*this));
    for (std::size_t i = 0; i < arrays.size(); i += 2) {
        own.submit(range(megabyte / 4), advance(1, inout(arrays[i])));
        own.parallel_for(megabyte / 4, look_up(whole(table), table.size(), out(arrays[i + 1])));
    }
    own.wait_all();
    EXPECT_TRUE(data.exact());
    EXPECT_TRUE(follows(arrays[4], [](std::size_t i) { return advanced(i); }));
    EXPECT_TRUE(follows(arrays[5], [](std::size_t i) { return i * 7 % 150'000; }));
    EXPECT_EQ(vgpu::statistics(0).peak_memory, megabyte);
}

TEST_F(DeviceMemory, ChunksShrinkWhereverTheDriverReportsAShortage) {
    for (const Shortage shortage : shortages) {
        Scheduler& own = start({{.free_memory = megabyte / 4, .shortage = shortage}});
        Everything data(megabyte);
        const Job job = own.parallel_for(data.x.size(), data.task(*this));
        job.wait();
        EXPECT_TRUE(data.exact());
        EXPECT_EQ(total(job, &DeviceReport::failures), 0U);
        EXPECT_EQ(count_events(DeviceEvent::Kind::retired), 0U);
    }
}

TEST_F(DeviceMemory, APassingShortageIsRiddenOut) {
    for (const int error : {-4, -5, -6}) {
        Scheduler& own = start_built({{}});
        vgpu::inject({.stage = Stage::upload, .trouble = Trouble::refusal, .error = error});
        Everything data(items);
        own.submit(range(), data.task(*this)).wait();
        EXPECT_TRUE(data.exact());
    }
}

TEST_F(DeviceMemory, ATaskThatDoesNotFitMovesOrFailsWithTheSizeAndTheLimit) {
    for (const Shortage shortage : shortages) {
        Scheduler& own = start_built(
            {{.free_memory = megabyte / 4, .shortage = shortage}, {.memory = megabyte / 2}, {}});
        Numbers x = counting(megabyte / 4);
        own.submit(range(x.size()), advance(1, inout(x))).wait();
        EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
        EXPECT_TRUE(
            fails(own.submit(range(x.size()), advance(1, inout(x)), {.devices = "0,1"}),
                  errc::out_of_memory,
                  {"1048576 bytes", "limit is 524288 bytes", "CL_MEM_OBJECT_ALLOCATION_FAILURE"}));
        Numbers small(1024);
        own.submit(range(1024), fill(0, out(small)), {.devices = 0}).wait();
        EXPECT_EQ(small, counting(1024));
    }
}

TEST_F(DeviceMemory, AWholeArrayThatDoesNotFitFailsPromptly) {
    const Numbers table(megabyte);
    Numbers y(megabyte);
    Scheduler& own = start({{}}, {.memory_limit = megabyte});
    EXPECT_TRUE(fails(own.parallel_for(y.size(), look_up(whole(table), 1, out(y))),
                      errc::out_of_memory, {"limit is 1048576"}));
}

} // namespace
} // namespace test
