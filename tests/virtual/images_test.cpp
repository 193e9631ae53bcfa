#include "support/environment.hpp"
#include "support/image_checks.hpp"
#include "virtual/fixture.hpp"

namespace test {
namespace {

using namespace clsched;

struct Images : OnVirtualGpus, ImageChecks {
    const Numbers x = counting(row * height);
    Numbers y = Numbers(x.size());
};

TEST_F(Images, WorkOnSeveralDevicesAndUnderTheCheck) {
    for (const bool checks : {false, true}) {
        Scheduler& own =
            start({steady, {.is_cpu = true, .items_per_second = 1e6}}, {.check = checks});
        check_filter(own, {});
        check_partial_writes(own, {});
        check_kinds(own, {});
    }
}

TEST_F(Images, OnlyAChunksRowsMove) {
    const Job job = waited(start({steady}).parallel_for(rounded, filter(x, y)));
    const std::uint64_t chunks = total(job, &DeviceReport::chunks);
    EXPECT_GT(chunks, 2U);
    EXPECT_EQ(total(job, &DeviceReport::bytes_down), 4 * y.size());
    EXPECT_LE(total(job, &DeviceReport::bytes_up), 4 * (x.size() + height + (chunks * 3 * row)));
}

TEST_F(Images, AChunkRunsAgainAfterAFault) {
    for (const std::size_t after : {0U, 4U, 5U, 6U}) {
        Scheduler& own = start({steady, steady});
        vgpu::inject({.after = after});
        std::ranges::fill(y, 0);
        own.parallel_for(rounded, filter(x, y)).wait();
        EXPECT_EQ(y, filtered(x));
    }
}

TEST_F(Images, ALaterStepReadsOneAsAnArray) {
    Numbers z(y.size());
    const Kernel copy = Program{R"(kernel void copy(global const uint4* x, global uint4* y) {
        size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
        y[i] = x[i];
    })"}
                            .kernel("copy");
    start({steady}).parallel_for(size, filter(x, y).then(copy(in(y), out(z)))).wait();
    EXPECT_EQ(z, filtered(x));
}

TEST_F(Images, ADeviceWithoutThemIsPassedOverWithANote) {
    Scheduler& own = start({{.has_images = false}, steady});
    EXPECT_TRUE(fails(own.parallel_for(rounded, filter(x, y), {.devices = 0}),
                      errc::invalid_argument, {"the device has no images"}));
    const Report report = waited(own.parallel_for(rounded, filter(x, y))).report();
    EXPECT_EQ(y, filtered(x));
    EXPECT_EQ(report.devices[0].items, 0U);
    EXPECT_NE(report.devices[0].note.find("no images"), std::string::npos)
        << report.devices[0].note;
}

TEST_F(Images, MistakesAreRefusedBeforeAnythingRuns) {
    const WithoutAnalyser trusting;
    Scheduler& own = start({{}});
    const auto is_refused = [&](const Range& range, const auto& argument, std::string_view why) {
        return fails(own.parallel_for(range, images.kernel("evens")(argument)),
                     errc::invalid_argument, {why});
    };
    std::vector<double> doubles(width * height);
    const std::span all(y);
    EXPECT_TRUE(is_refused(size, out(y), "needs an image"));
    EXPECT_TRUE(is_refused(size, in(image(y, size, 4)), "passed as read-only"));
    EXPECT_TRUE(
        is_refused(size, out(image(all.first(3 * width * height), size, 3)), "no device has"));
    EXPECT_TRUE(is_refused(size, out(image(doubles, size, 1)), "no device has"));
    EXPECT_TRUE(is_refused(size, out(image(y, size, 4).normalized()), "can be normalized"));
    EXPECT_TRUE(is_refused(size, out(image(y, size, 2)), "correct its size"));
    EXPECT_TRUE(is_refused(size, out(image(y, width * height, 4)), "2 dimensions"));
    EXPECT_TRUE(is_refused(size.split(0), out(image(y, size, 4)), "only cut along its last"));
    EXPECT_TRUE(is_refused(size, out(image(y, size, 4)).stride(3), "cut between rows"));
    EXPECT_TRUE(is_refused({width, 2 * height}, out(image(y, size, 4)), "cannot be shared"));
    EXPECT_TRUE(is_refused({y.size(), 2}, out(image(all, {y.size() / 2, 2}, 1)),
                           "past the device's limit"));
    EXPECT_TRUE(
        fails(own.submit(1, fill(Sampler{}, out(y))), errc::invalid_argument, {"a Sampler"}));
    EXPECT_EQ(vgpu::statistics(0).kernels, 0U);
}

} // namespace
} // namespace test
