// Each test makes a mistake, reads the advice, follows it, and compares the result with the host's.

#include "devices/fixture.hpp"
#include "support/environment.hpp"

#include <array>
#include <span>

namespace test {
namespace {

using namespace clsched;

constexpr const char* advised_kernels = R"(
    #define I get_global_id(0)
    kernel void pairs(uint n, global const uint* x, global uint* y) {
        if (I < n) y[I] = x[2 * I] + x[2 * I + 1];
    }
    kernel void twice(global uint* y) { y[2 * I] = I; y[2 * I + 1] = I; }
    kernel void window(global const uint* x, global uint* y) { y[I] = x[I] + x[I + 2]; }
    kernel void leaders(global uint* y) { if (get_local_id(0) == 0) y[get_group_id(0)] = I; }
    kernel void reverse(global uint* y) { y[get_global_size(0) - 1 - I] = I; }
    kernel void odd(global uint* y) { if (I % 2) y[I] = 0; }
    kernel void bump(global uint* y) { y[I] += 1; }
    kernel void corner(global float3* p) { p[I].x = 1; p[I].y = 2; p[I].z = 3; }
    kernel void mirror(global uint* y) {
        if (I < get_global_size(0) / 2) y[I] = y[get_global_size(0) - 1 - I];
    }
    kernel void largest(global const uint* x, global uint* most) { atomic_max(most, x[I]); }
    kernel void least(global const uint* x, global uint* most) { atomic_min(most, x[I] + 5); }
    kernel void assign(global uint* y) { if (I == 700) *y = 3; }
    kernel void add_reals(global const float* x, global float* sum) {
        union { uint bits; float value; } old, next;
        do {
            old.bits = atomic_or((volatile global uint*)sum, 0);
            next.value = old.value + x[I];
        } while (atomic_cmpxchg((volatile global uint*)sum, old.bits, next.bits) != old.bits);
    })";

/// With `Options::check`, which must also accept what its advice leads to.
struct Remedies : testing::Test, Basics {
    testing::AssertionResult advises(const Task& task, std::string_view remedy) {
        return fails(scheduler.parallel_for(range, task), errc::invalid_argument, {remedy});
    }

    void split(const Task& task) { scheduler.parallel_for(range, task).wait(); }
    void unsplit(const Task& task) { scheduler.submit(range, task).wait(); }
    Kernel kernel(const char* name) const { return advised.kernel(name); }

    static constexpr std::size_t count = 1024;
    Scheduler scheduler{{.check = true}};
    Program advised{advised_kernels};
    Range range = Range{count}.local(8);
    Numbers x = counting(count);
    Numbers y = Numbers(count, 9);
};

TEST_F(Remedies, ForAnInputThatTheRangeDoesNotDivide) {
    const WithoutAnalyser trusting;
    const Numbers table = counting(100);
    EXPECT_TRUE(advises(look_up(in(table), 100, out(y)), "may read any element, pass whole(x)"));
    split(look_up(whole(table), 100, out(y)));
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i * 7 % 100; }));

    const Numbers longer = counting((2 * count) + 3);
    EXPECT_TRUE(advises(kernel("pairs")(count, in(longer), out(y)), "its own k, give .stride(k)"));
    split(kernel("pairs")(count, in(longer).stride(2), out(y)));
    EXPECT_TRUE(follows(y, [](std::size_t i) { return (4 * i) + 1; }));

    EXPECT_TRUE(advises(kernel("window")(in(longer), out(y)), "with .halo(n)"));
    split(kernel("window")(in(longer).stride(1).halo(2), out(y)));
    EXPECT_TRUE(follows(y, [](std::size_t i) { return (2 * i) + 2; }));
}

TEST_F(Remedies, ForAnOutputThatTheRangeDoesNotDivide) {
    const WithoutAnalyser trusting;
    Numbers longer((2 * count) + 1, 9);
    EXPECT_TRUE(advises(kernel("twice")(out(longer)), "give .stride(k) or .per_group(k)"));
    split(kernel("twice")(out(longer).stride(2)));
    EXPECT_TRUE(follows(longer, [](std::size_t i) { return i < 2 * count ? i / 2 : 9; }));

    Numbers groups(count / 8);
    EXPECT_TRUE(fails(scheduler.parallel_for(count, kernel("leaders")(out(groups).per_group(1))),
                      errc::invalid_argument, {"add .local("}));
    split(kernel("leaders")(out(groups).per_group(1)));
    EXPECT_TRUE(follows(groups, [](std::size_t i) { return 8 * i; }));

    Numbers bins(4, 1);
    EXPECT_TRUE(advises(histogram(in(x), inout(bins), 4), "all add to it, pass reduction("));
    split(histogram(in(x), reduction(bins, std::plus{}, 0), 4));
    unsplit(histogram(in(x), inout(bins), 4));
    EXPECT_EQ(bins, Numbers(4, 1 + (count / 2)));
}

TEST_F(Remedies, ForALocalSizeThatDoesNotDivideTheRange) {
    const Numbers wide = counting(2 * count);
    const Task task = kernel("pairs")(count, in(wide), out(y));
    range = Range{count}.local(48);
    EXPECT_TRUE(advises(task, "add .padded() if the kernel checks its bounds"));
    range = range.padded();
    split(task);
    EXPECT_TRUE(follows(y, [](std::size_t i) { return (4 * i) + 1; }));
}

TEST_F(Remedies, ForMemoryThatIsNamedTwice) {
    const Task gather = look_up(whole(y), count, out(x));
    EXPECT_TRUE(advises(fill(0, out(y)).then(gather), "use a second job, or use submit"));
    split(fill(1, out(y)));
    split(gather);
    EXPECT_TRUE(follows(x, [](std::size_t i) { return (i * 7 % count) + 1; }));
    unsplit(fill(2, out(y)).then(gather));
    EXPECT_TRUE(follows(x, [](std::size_t i) { return (i * 7 % count) + 2; }));

    const Numbers before = x;
    EXPECT_TRUE(advises(blend(count, in(x).halo(1), out(x)), "write to a separate array"));
    split(blend(count, in(x).halo(1), out(y)));
    EXPECT_TRUE(follows(y, [&](std::size_t i) { return blended(before, i); }));
}

TEST_F(Remedies, ForStepsWithRangesOfTheirOwn) {
    const Task task = fill(0, out(y)).then(advance(1, inout(y)).over(8));
    EXPECT_TRUE(throws([&] { split(task); }, errc::invalid_argument, {"use submit"}));
    unsplit(task);
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i < 8 ? advanced(i) : i; }));
}

TEST_F(Remedies, ForReadingOutsideASlice) {
    const Task neighbours = blend(count, in(x), out(y));
    EXPECT_TRUE(advises(neighbours, "add .halo(k), correct its .stride(k), or pass whole(x)"));
    for (const Task& task : {blend(count, in(x).halo(1), out(y)), blend(count, whole(x), out(y))}) {
        std::ranges::fill(y, 0);
        split(task);
        EXPECT_TRUE(follows(y, [&](std::size_t i) { return blended(x, i); }));
    }
    // Neither of those may be said of an array that is also written.
    EXPECT_TRUE(advises(kernel("mirror")(inout(x)), "since it is also written, use submit"));
    unsplit(kernel("mirror")(inout(x)));
    EXPECT_TRUE(follows(x, [](std::size_t i) { return std::max(i, count - 1 - i); }));
}

TEST_F(Remedies, ForWritingWhereItWasNotDeclared) {
    EXPECT_TRUE(advises(kernel("reverse")(out(y)), "or else use submit"));
    unsplit(kernel("reverse")(out(y)));
    EXPECT_TRUE(follows(y, [](std::size_t i) { return count - 1 - i; }));

    EXPECT_TRUE(advises(kernel("bump")(in(x)), "pass inout(x) if each index"));
    EXPECT_TRUE(advises(kernel("bump")(out(x)), "pass inout(x)"));
    split(kernel("bump")(inout(x)));
    EXPECT_TRUE(advises(kernel("odd")(out(x)), "pass inout(x)"));
    split(kernel("odd")(inout(x)));
    EXPECT_TRUE(follows(x, [](std::size_t i) { return i % 2 == 0 ? i + 1 : 0; }));

    // As many bins as indices, which the range divides.
    Numbers bins(count);
    EXPECT_TRUE(advises(histogram(in(y), inout(bins), 2), "pass reduction(x, ...)"));
    split(histogram(in(y), reduction(bins, std::plus{}, 0), 2));
    EXPECT_TRUE(follows(bins, [](std::size_t i) { return i < 2 ? count / 2 : 0; }));
}

TEST_F(Remedies, ForAReductionThatIsNotWhatTheKernelDoes) {
    const auto larger = [](std::uint32_t a, std::uint32_t b) { return std::max(a, b); };
    const auto smaller = [](std::uint32_t a, std::uint32_t b) { return std::min(a, b); };
    std::uint32_t value = 100;
    EXPECT_TRUE(advises(kernel("largest")(in(x), reduction(value, std::plus{}, 0)),
                        "the operation that the kernel applies"));
    EXPECT_EQ(value, 100U);
    split(kernel("largest")(in(x), reduction(value, larger, 0)));
    EXPECT_EQ(value, count - 1);

    EXPECT_TRUE(advises(kernel("least")(in(x), reduction(value, smaller, 0)), "identity"));
    split(kernel("least")(in(x), reduction(value, smaller, UINT32_MAX)));
    EXPECT_EQ(value, 5U);

    EXPECT_TRUE(
        advises(kernel("assign")(reduction(value, std::plus{}, 0)), "pass inout(x) to submit"));
    unsplit(kernel("assign")(inout(value)));
    EXPECT_EQ(value, 3U);
}

TEST_F(Remedies, AreNotGivenForASumThatOnlyRoundsDifferently) {
    std::vector<float> terms(count);
    for (std::size_t i = 0; i < count; ++i) {
        terms[i] = (i < count / 2 ? 1000.0F : -1000.0F) + (1.0F / static_cast<float>(i + 3));
    }
    float sum = 0;
    split(kernel("add_reals")(in(terms), reduction(sum, std::plus{}, 0)));
    EXPECT_NEAR(sum, std::accumulate(terms.begin(), terms.end(), 0.0), 16);
    std::ranges::fill(terms, 0.25F);
    EXPECT_TRUE(advises(kernel("add_reals")(in(terms), reduction(sum, std::multiplies{}, 1)),
                        "differs between a split run and a whole one"));
}

TEST_F(Remedies, ForAnIdentityWhoseErrorRoundingWouldHide) {
    const std::vector<float> terms(count, 1e6F);
    float sum = 0;
    EXPECT_TRUE(
        advises(kernel("add_reals")(in(terms), reduction(sum, std::plus{}, 1)), "0 for a sum"));
}

TEST_F(Remedies, AreNotGivenForPaddingThatIsLeftUnwritten) {
    std::vector<float> points(4 * count);
    split(kernel("corner")(out(points)));
    EXPECT_EQ(points[(4 * count) - 2], 3);
}

TEST_F(Remedies, ForAViewOfTheWrongSize) {
    const auto buffer = scheduler.buffer(x);
    std::array<std::uint32_t, 3> few{7, 8, 9};
    EXPECT_TRUE(
        throws([&] { buffer.write(few); }, errc::invalid_argument, {"a view of that size"}));
    EXPECT_TRUE(throws([&] { buffer.read(few); }, errc::invalid_argument, {"a view of that size"}));
    buffer.view(1, 3).write(few);
    buffer.view(2, 3).read(few);
    EXPECT_EQ(few, (std::array<std::uint32_t, 3>{8, 9, 4}));
}

} // namespace
} // namespace test
