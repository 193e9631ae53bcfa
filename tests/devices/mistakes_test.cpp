#include "devices/fixture.hpp"
#include "support/environment.hpp"

#include <span>

namespace test {
namespace {

using namespace clsched;

struct Mistakes : OnDevices {
    testing::AssertionResult refused(const Range& range, const Task& task,
                                     std::initializer_list<std::string_view> parts) {
        const Job job = scheduler.parallel_for(range, task);
        const testing::AssertionResult result = fails(job, errc::invalid_argument, parts);
        EXPECT_EQ(total(job, &DeviceReport::failures), 0U);
        EXPECT_EQ(y, Numbers(1024, 9));
        return result;
    }

    Numbers x = counting(1024);
    Numbers y = Numbers(1024, 9);
};

TEST_F(Mistakes, WrongCountsAndKindsNameTheKernelTheArgumentAndTheRemedy) {
    std::vector<float> floats(1024);
    EXPECT_TRUE(refused(1024, affine(1, in(x)), {"'affine' takes 3", "given 2", "global uint* y"}));
    EXPECT_TRUE(
        refused(1024, affine(in(x), in(x), out(y)), {"argument 1 (uint add)", "pass the value"}));
    EXPECT_TRUE(refused(1024, affine(1, 2, out(y)), {"argument 2", "pass in(x)"}));
    EXPECT_TRUE(
        refused(1024, affine(1, local_memory<int>(4), out(y)), {"argument 2", "local_memory"}));
    EXPECT_TRUE(refused(1024, affine(1, in(floats), out(y)), {"uint* x", "floats", "same type"}));
    EXPECT_TRUE(
        refused(1024, affine(1, out(y), out(x)), {"argument 2", "read-only", "pass in(x)"}));
    EXPECT_TRUE(refused(1024, program.kernel("afine")(1), {"no kernel 'afine'", "affine"}));
}

TEST_F(Mistakes, SlicesMustFitTheRange) {
    const WithoutAnalyser trusting;
    EXPECT_TRUE(refused(1000, affine(1, in(x), out(y)),
                        {"argument 2", "1024 elements", "1000", ".stride(k)"}));
    EXPECT_TRUE(refused(1024, affine(1, in(x), out(y).per_group(4)), {"argument 3", ".local("}));
    EXPECT_TRUE(
        refused(Range{1024}.local(48), fill(0, out(y)), {"48 does not divide", ".padded()"}));
    EXPECT_TRUE(refused(Range{1024}.local(8, 8), fill(0, out(y)), {"more dimensions"}));
    EXPECT_TRUE(refused(Range{1U << 31U, 2}, fill(0, out(y)), {"too large"}));
    EXPECT_TRUE(throws([] { Range{-1}; }, errc::invalid_argument, {"at least 0", "-1"}));
    EXPECT_TRUE(throws([&] { return in(x).stride(0); }, errc::invalid_argument, {"stride"}));
}

TEST_F(Mistakes, WrittenMemoryMustBeSlicedAlikeAndNotOverlap) {
    EXPECT_TRUE(
        refused(1024, affine(1, in(y).halo(1), out(y)), {"argument 3", "argument 2", "halo"}));
    EXPECT_TRUE(
        refused(1024, fill(0, out(y)).then(look_up(whole(y), 1, out(x))), {"'look_up'", "'fill'"}));
    EXPECT_TRUE(refused(512,
                        affine(1, in(std::span(y).first(512)), out(std::span(y).subspan(1, 512))),
                        {"overlaps"}));
    EXPECT_TRUE(refused(1024, histogram(in(y), reduction(y, std::plus{}, 0), 4), {"reduction"}));
    // Whole, the same task has nothing to go wrong.
    scheduler.submit(1024, fill(0, out(y)).then(look_up(whole(y), 1024, out(x)))).wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return i * 7 % 1024; }));
}

TEST_F(Mistakes, LimitsOfTheDevicesAreNamedAndCostNoDevice) {
    const Program limited{R"(
        kernel __attribute__((reqd_work_group_size(8, 1, 1))) void eight(global uint* y) {}
        kernel void tiled(local uint* tile, global uint* y) {}
        kernel void table(constant uint* t, global uint* y) {})"};
    const Numbers large(1U << 26U);
    EXPECT_TRUE(refused(Range{1024}.local(4), limited.kernel("eight")(out(y)),
                        {"reqd_work_group_size is 8"}));
    EXPECT_TRUE(refused(Range{1U << 16U}.local(1U << 16U), fill(0, out(y).stride(1)),
                        {"smaller local size"}));
    EXPECT_TRUE(refused(1024, limited.kernel("tiled")(local_memory<int>(1U << 28U), out(y)),
                        {"local memory"}));
    EXPECT_TRUE(refused(1024, limited.kernel("table")(whole(large), out(y)),
                        {"constant memory", "global const"}));
    scheduler.parallel_for(1024, fill(0, out(y))).wait();
    EXPECT_EQ(y, x);
}

TEST_F(Mistakes, AnArrayDoesNotServeForAnImage) {
    const Program images{R"(
        struct opaque;
        kernel void picture(read_only image2d_t image, global uint* y) {}
        kernel void plain(global struct opaque* unused, global uint* y) { y[get_global_id(0)] = 1; })"};
    EXPECT_TRUE(refused(1024, images.kernel("picture")(in(x), out(y)),
                        {"argument 1", "pass in(image(x, size, channels))"}));
    scheduler.parallel_for(1024, images.kernel("plain")(in(x), out(y))).wait();
    EXPECT_EQ(y, Numbers(1024, 1));
}

TEST_F(Mistakes, FiltersAndOptionsAreCheckedByTheCall) {
    EXPECT_TRUE(throws([] { const Scheduler none({.devices = "no such card"}); }, errc::no_device,
                       {"\"no such card\"", "0: "}));
    EXPECT_TRUE(throws([&] { scheduler.submit(1024, fill(0, out(y)), {.devices = 99}); },
                       errc::no_device, {"\"99\""}));
    EXPECT_TRUE(throws([] { const Scheduler none({.exec_queues = 0}); }, errc::invalid_argument,
                       {"exec_queues"}));
    EXPECT_TRUE(
        throws([] { const Scheduler none({.retries = -1}); }, errc::invalid_argument, {"retries"}));
    EXPECT_TRUE(
        throws([&] { return scheduler.pinned<double>(SIZE_MAX / 2); }, errc::out_of_memory));
    EXPECT_TRUE(throws([] { Job().wait(); }, errc::invalid_argument));
    EXPECT_TRUE(fails(scheduler.submit(1024, fill(), {.label = "night run"}),
                      errc::invalid_argument, {"job 'night run'"}));
}

struct Check : testing::Test {
    testing::AssertionResult caught(const Task& task,
                                    std::initializer_list<std::string_view> parts) {
        const testing::AssertionResult result = fails(
            scheduler.parallel_for(Range{1024}.local(8), task), errc::invalid_argument, parts);
        EXPECT_EQ(y, Numbers(1024, 9));
        return result;
    }

    Scheduler scheduler{{.check = true}};
    Program program{R"(
        #define I get_global_id(0)
        kernel void blur(global const uint* w, global const uint* x, global uint* y) {
            y[I] = w[I] + x[I] + (I > 0 ? x[I - 1] : 0);
        }
        kernel void reverse(global uint* y) { y[get_global_size(0) - 1 - I] = 1; }
        kernel void most(global uint* y) { if (I != 700) y[I] = 0; }
        kernel void bump(global uint* y) { y[I] += 1; }
        kernel void sum(global uint* total) { atomic_inc(total); })"};
    Numbers w = counting(1024);
    Numbers x = Numbers(1024);
    Numbers y = Numbers(1024, 9);
};

TEST_F(Check, NamesTheArgumentThatBreaksItsSlice) {
    EXPECT_TRUE(caught(program.kernel("blur")(in(w), in(x), out(y)),
                       {"'blur', argument 2", "read outside", ".halo(k)"}));
    EXPECT_TRUE(caught(program.kernel("reverse")(inout(y)), {"uint* y", "written outside"}));
    EXPECT_TRUE(caught(program.kernel("most")(out(y)), {"element 700 is left unwritten", "inout"}));
    EXPECT_TRUE(caught(program.kernel("bump")(out(y)), {"read before it is written"}));
    EXPECT_TRUE(caught(program.kernel("bump")(in(y)), {"passed as read-only"}));
}

TEST_F(Check, PassesCorrectJobsAndRunsThemOnce) {
    std::uint32_t count = 0;
    const Range range = Range{1024}.local(8);
    scheduler.parallel_for(range, program.kernel("bump")(inout(x)));
    scheduler.parallel_for(range, program.kernel("sum")(reduction(count, std::plus{}, 0)));
    const Job job =
        scheduler.parallel_for(range, program.kernel("blur")(in(w), in(x).halo(1), out(y)));
    scheduler.wait_all();
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i + (i > 0 ? 2 : 1); }));
    EXPECT_EQ(count, 1024U);
    EXPECT_EQ(total(job, &DeviceReport::items), 1024U);
}

} // namespace
} // namespace test
