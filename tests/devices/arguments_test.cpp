#include "devices/fixture.hpp"

#include <array>
#include <complex>
#include <span>

namespace test {
namespace {

using namespace clsched;

using Arguments = OnDevices;

TEST_F(Arguments, SaxpyRunsWholeAndSplit) {
    everywhere([&](const JobOptions& options) {
        for (const std::size_t count : {1U, 1024U, 1U << 20U}) {
            std::vector<float> x(count);
            std::iota(x.begin(), x.end(), 0.0F);
            std::vector<float> y(count, 1);
            scheduler.parallel_for(count, saxpy(2.0, in(x), inout(y)), options).wait();
            scheduler.submit(count, saxpy(1, in(x), inout(y)), options).wait();
            EXPECT_TRUE(follows(y, [](std::size_t i) { return (3 * i) + 1; }));
        }
    });
}

TEST_F(Arguments, PinnedVectorsAndSpansOfThemWork) {
    constexpr std::size_t count = 1U << 22U;
    auto x = scheduler.pinned<std::uint32_t>(count);
    auto y = scheduler.pinned<std::uint32_t>(count);
    EXPECT_TRUE(follows(y, [](std::size_t) { return 0; }));
    everywhere([&](const JobOptions& options) {
        std::iota(x.begin(), x.end(), 0U);
        scheduler.parallel_for(count, affine(5, in(x), out(y)), options);
        scheduler
            .parallel_for(count / 2, advance(1, inout(std::span(y).subspan(count / 2))), options)
            .wait();
        EXPECT_TRUE(follows(y, [&](std::size_t i) {
            return i < count / 2 ? advanced(i, 5) : advanced(advanced(i, 5));
        }));
    });
}

TEST_F(Arguments, MemoryPinnedInPlaceSeesTheHostsLaterWrites) {
    Numbers x(1U << 22U);
    const Pin pin = scheduler.pin(x);
    everywhere([&](const JobOptions& options) {
        std::iota(x.begin(), x.end(), 0U);
        scheduler.parallel_for(x.size(), advance(1, inout(x)), options).wait();
        EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    });
}

TEST_F(Arguments, AWholeArrayIsUploadedOnceForEachDevice) {
    const Numbers table = counting(1000);
    everywhere([&](const JobOptions& options) {
        Numbers y(1U << 20U);
        const Job job =
            scheduler.parallel_for(y.size(), look_up(whole(table), table.size(), out(y)), options);
        job.wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i * 7 % 1000; }));
        for (const DeviceReport& device : job.report().devices) {
            EXPECT_LE(device.bytes_up, 4000U);
        }
        EXPECT_EQ(total(job, &DeviceReport::bytes_down), 4 * y.size());
    });
}

TEST_F(Arguments, AReductionAddsEachChunkOnceToTheOldValues) {
    const Numbers x = counting(1U << 18U);
    everywhere([&](const JobOptions& options) {
        Numbers bins(16, 100);
        const Task task = histogram(in(x), reduction(bins, std::plus{}, 0), bins.size());
        scheduler.parallel_for(x.size(), task, options);
        scheduler.submit(x.size(), task, options).wait();
        EXPECT_EQ(bins, Numbers(16, 100 + (2 * (1U << 14U))));
    });
}

TEST_F(Arguments, StepsShareScratchWithNoTransfer) {
    const Numbers x = counting(1U << 18U);
    everywhere([&](const JobOptions& options) {
        Numbers y(x.size());
        const auto between = scratch<std::uint32_t>(x.size());
        const Task task =
            affine(1, in(x), between).then(advance(2, between)).then(affine(3, between, out(y)));
        const Job job = scheduler.parallel_for(x.size(), task, options);
        job.wait();
        EXPECT_TRUE(
            follows(y, [](std::size_t i) { return advanced(advanced(advanced(i, 1), 2), 3); }));
        EXPECT_EQ(total(job, &DeviceReport::bytes_up), 4 * x.size());
        EXPECT_EQ(total(job, &DeviceReport::bytes_down), 4 * x.size());
    });
}

TEST_F(Arguments, MemoryNamedTwiceIsOneArray) {
    Numbers x = counting(1024);
    const Job twice =
        scheduler.parallel_for(x.size(), affine(1, in(x), out(x)).then(advance(2, inout(x))));
    twice.wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(i, 1), 2); }));

    const Job overwritten =
        scheduler.parallel_for(x.size(), fill(0, out(x)).then(advance(1, inout(x))));
    overwritten.wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    EXPECT_EQ(total(overwritten, &DeviceReport::bytes_up), 0U);
}

TEST_F(Arguments, TheTailOfALongerOutputIsUntouched) {
    for (const bool split : {true, false}) {
        Numbers y(2000, 9);
        const Task task = fill(0, out(y).stride(1));
        (split ? scheduler.parallel_for(1024, task) : scheduler.submit(1024, task)).wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i < 1024 ? i : 9; }));
    }
}

TEST_F(Arguments, AnEmptyRangeIsDoneAndTouchesNothing) {
    Numbers none;
    Numbers some(4, 9);
    const Job job = scheduler.parallel_for(0, affine(1, in(none), out(none)));
    job.wait();
    EXPECT_EQ(job.progress(), 1);
    scheduler.submit(Range{4, 0}, fill(0, out(some))).wait();
    EXPECT_EQ(some, Numbers(4, 9));
}

constexpr const char* typed_kernels = R"(
typedef float real;
typedef real scale;
typedef ushort count;
typedef float2 pair;
enum mode { slow, fast };
typedef struct { int a; float b; char c[300]; } Settings;
kernel void numbers(char a, count b, int c, ulong d, scale e, enum mode f, global float* y) {
    y[0] = a; y[1] = b; y[2] = c; y[3] = d; y[4] = e; y[5] = f;
}
kernel void records(Settings s, pair p, constant Settings* more, global real* y) {
    y[0] = s.a + s.b + s.c[299]; y[1] = p.y; y[2] = more[1].a;
}
)";

struct Settings {
    int a;
    float b;
    std::array<char, 300> c;
};

TEST_F(Arguments, NumbersConvertToTheirParametersTypes) {
    const Kernel numbers = Program{typed_kernels}.kernel("numbers");
    enum class Mode : std::uint8_t { slow, fast };
    everywhere([&](const JobOptions& options) {
        std::vector<float> y(6);
        scheduler.submit(1, numbers(-128L, 65535.0, y.size(), true, 7, Mode::fast, out(y)), options)
            .wait();
        EXPECT_EQ(y, (std::vector<float>{-128, 65535, 6, 1, 7, 1}));
    });
    std::vector<float> y(6);
    const auto refused = [&](const Task& task, std::initializer_list<std::string_view> parts) {
        return fails(scheduler.submit(1, task), errc::invalid_argument, parts);
    };
    EXPECT_TRUE(
        refused(numbers(128, 0, 0, 0, 0, 0, out(y)), {"'numbers'", "argument 1", "-128 to 127"}));
    EXPECT_TRUE(refused(numbers(0, -1, 0, 0, 0, 0, out(y)), {"count b", "0 to 65535"}));
    EXPECT_TRUE(refused(numbers(0, 0, 2.5, 0, 0, 0, out(y)), {"int c", "not a whole number"}));
    EXPECT_TRUE(refused(numbers(0, 0, 0, 0x1p64, 0, 0, out(y)), {"ulong d", "outside its range"}));
    EXPECT_TRUE(refused(numbers(0, 0, 0, 0, 1e39, 0, out(y)), {"scale e", "outside its range"}));
}

TEST_F(Arguments, StructsPassByValueAndMustMatchInSize) {
    const Kernel records = Program{typed_kernels}.kernel("records");
    Settings settings{1, 0.5F, {}};
    settings.c.back() = 4;
    const std::array<Settings, 2> more{settings, Settings{8, 0, {}}};
    const std::array<float, 2> pair{2, 3};
    everywhere([&](const JobOptions& options) {
        std::vector<float> y(3);
        scheduler.submit(1, records(settings, pair, whole(more), out(y)), options).wait();
        EXPECT_EQ(y, (std::vector<float>{5.5F, 3, 8}));
    });
    std::vector<float> y(3);
    std::vector<double> doubles(3);
    EXPECT_TRUE(fails(scheduler.submit(1, records(pair, pair, whole(more), out(y))),
                      errc::invalid_argument, {"Settings s", "308 bytes", "is 8"}));
    EXPECT_TRUE(fails(scheduler.submit(1, records(settings, 1.0, whole(more), out(y))),
                      errc::invalid_argument, {"pair p", "struct of 8 bytes"}));
    EXPECT_TRUE(fails(scheduler.submit(1, records(settings, pair, whole(more), out(doubles))),
                      errc::invalid_argument, {"real* y", "doubles"}));
}

TEST_F(Arguments, ComplexNumbersMustMatchInPrecision) {
    const Kernel conjugate =
        Program{"kernel void k(global float2* z) { z[get_global_id(0)].y *= -1; }"}.kernel("k");
    std::vector<std::complex<float>> narrow(4, {1, 2});
    scheduler.parallel_for(narrow.size(), conjugate(inout(narrow))).wait();
    EXPECT_EQ(narrow.back(), std::complex<float>(1, -2));
    std::vector<std::complex<double>> wide(4);
    EXPECT_TRUE(fails(scheduler.parallel_for(wide.size(), conjugate(inout(wide))),
                      errc::invalid_argument, {"float2* z", "16-byte complex numbers"}));
}

TEST_F(Arguments, ASingleVariableIsAnArrayOfOne) {
    const std::uint32_t x = 5;
    std::uint32_t y = 0;
    scheduler.submit(1, affine(1, in(x), out(y))).wait();
    EXPECT_EQ(y, 16U);
}

template <class X>
concept CanRead = requires(X&& x) { in(std::forward<X>(x)); };
template <class X>
concept CanWrite = requires(X&& x) { out(std::forward<X>(x)); };
template <class X>
concept CanPass = requires(const Kernel& kernel, X&& x) { kernel(std::forward<X>(x)); };

static_assert(CanRead<Numbers&> && CanRead<const Numbers&> && CanRead<std::span<int>> &&
              CanRead<int&>);
static_assert(CanRead<std::shared_ptr<const Numbers>> && CanWrite<const std::shared_ptr<Numbers>&>);
static_assert(!CanRead<Numbers> && !CanRead<const Numbers> && !CanRead<std::array<int, 4>> &&
              !CanRead<int>);
static_assert(!CanRead<int*&> && !CanRead<std::vector<bool>&> && !CanRead<std::vector<Numbers>&>);
static_assert(!CanWrite<const Numbers&> && !CanWrite<std::span<const int>> &&
              !CanWrite<std::shared_ptr<const Numbers>>);
static_assert(CanPass<int> && CanPass<const Settings&> && CanPass<std::array<float, 4>>);
static_assert(CanPass<Numbers&> && CanPass<const Numbers&> && CanPass<std::span<float>> &&
              CanPass<std::shared_ptr<Numbers>> && CanPass<Buffer<int>> && CanPass<std::nullptr_t>);
static_assert(!CanPass<float*> && !CanPass<Numbers> && !CanPass<Numbers::iterator> &&
              !CanPass<std::vector<bool>&>);
static_assert(!std::is_constructible_v<Range, double> &&
              !std::is_constructible_v<Filter, std::nullptr_t>);

} // namespace
} // namespace test
