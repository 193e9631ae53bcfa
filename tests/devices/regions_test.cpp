#include "devices/fixture.hpp"
#include "support/random_regions.hpp"

namespace test {
namespace {

using DeviceRegions = OnDevices;

TEST_F(DeviceRegions, RandomOnesGiveTheResultOfOnePlainLaunch) {
    const clsched::Kernel fold = clsched::Program{RandomRegions::source}.kernel("fold");
    const Plain plain(RandomRegions::source);
    std::vector<clsched::Filter> filters{""};
    for (const clsched::DeviceInfo& device : scheduler.devices()) {
        filters.emplace_back(device.index);
    }
    for (const clsched::Filter& filter : filters) {
        std::mt19937 random(1);
        clsched::Scheduler own({.devices = filter});
        for (int i = 0; i < 12; ++i) {
            EXPECT_TRUE(RandomRegions(random, plain).run(own, fold))
                << filter.text() << ", call " << i;
        }
    }
}

TEST_F(DeviceRegions, LargePlanesAndColumnsMoveFromEveryKindOfMemory) {
    using namespace clsched;
    everywhere([&](const JobOptions& options) {
        for (const std::size_t planes : {3U, 2000U}) {
            const std::size_t length = 6'000'000 / planes;
            const Kernel turn = Program{R"(kernel void turn(global const uint* x, global uint* y) {
                size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
                y[i] = x[i] * 3 + 1;
            })"}
                                    .kernel("turn");
            const Numbers x = counting(planes * length);
            auto pinned = scheduler.pinned<std::uint32_t>(x.size());
            const auto buffer = scheduler.buffer<std::uint32_t>(x.size());
            Numbers y(x.size());
            const auto run = [&](const auto& from, auto& to) {
                scheduler.parallel_for(Range{length, planes}.split(0),
                                       turn(in(from).planes(planes), out(to).planes(planes)),
                                       options);
            };
            run(x, pinned);
            run(pinned, buffer);
            run(buffer, y);
            scheduler.wait_all();
            EXPECT_TRUE(follows(y, [](std::size_t i) { return advanced(advanced(advanced(i))); }));
        }
    });
}

TEST_F(DeviceRegions, NullptrAndEmptyArraysAreNullPointers) {
    using namespace clsched;
    const Kernel count_nulls = Program{R"(
        kernel void count_nulls(global const float4* a, global const uint* b, constant uint* c,
                                global uint* d, global uint* y) {
            y[get_global_id(0)] = !a + 2 * !b + 4 * !c + 8 * !d;
        })"}
                                   .kernel("count_nulls");
    const Numbers none;
    const Numbers one(1);
    Buffer<std::uint32_t> no_buffer;
    everywhere([&](const JobOptions& options) {
        Numbers y(100'000);
        scheduler
            .parallel_for(y.size(),
                          count_nulls(nullptr, in(none), nullptr, inout(no_buffer), out(y)),
                          options)
            .wait();
        EXPECT_EQ(y, Numbers(y.size(), 15));
        scheduler
            .submit(y.size(), count_nulls(nullptr, whole(one), whole(none), nullptr, out(y)),
                    options)
            .wait();
        EXPECT_EQ(y, Numbers(y.size(), 13));
    });
}

} // namespace
} // namespace test
