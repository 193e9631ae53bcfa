// Arrays with no declaration, and declarations that the kernel contradicts.

#include "kernels/filters.hpp"
#include "kernels/regions.hpp"
#include "support/bare_checks.hpp"
#include "virtual/fixture.hpp"

#include <future>

namespace test {
namespace {

using namespace clsched;

struct BareArrays : OnVirtualGpus {
    [[nodiscard]] testing::AssertionResult
    explains(const Range& over, const Task& task, std::initializer_list<std::string> parts) const {
        const std::string text = scheduler->explain(over, task);
        for (const std::string& part : parts) {
            if (text.find(part) == std::string::npos) {
                return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
            }
        }
        return testing::AssertionSuccess();
    }

    [[nodiscard]] Kernel bare(const char* name) const { return ordinary.kernel(name); }

    static inline const std::vector<Gpu> three{steady, steady, steady};
    Program ordinary{kernels::bare};
};

TEST_F(BareArrays, GetTheDeclarationsThatOneWouldWrite) {
    check_declarations(start(three));
}

TEST_F(BareArrays, GiveTheResultOfOnePlainLaunch) {
    check_bare_calls(start({steady, steady, {.is_cpu = true}}), true);
}

TEST_F(BareArrays, PassTheCheck) {
    Scheduler& own = start(three, {.check = true});
    const Plain plain(kernels::bare);
    for (const BareCall& call : bare_calls()) {
        EXPECT_TRUE(call.agrees(plain, [&](Numbers& x, Numbers& y) {
            own.parallel_for(call.range(), bare(call.kernel)(call.n, x, y)).wait();
        }));
    }
}

TEST_F(BareArrays, MoveOnlyWhatIsNeededAndMayBeLargerThanADevice) {
    const Numbers x = counting(1U << 20U);
    Numbers y(x.size());
    const Job job = waited(
        start({{}, {}}, {.memory_limit = 1U << 20U}).parallel_for(x.size(), affine(1, x, y)));
    EXPECT_TRUE(follows(y, [](std::size_t i) { return advanced(i); }));
    EXPECT_EQ(total(job, &DeviceReport::bytes_up), 4 * x.size());
    EXPECT_EQ(total(job, &DeviceReport::bytes_down), 4 * x.size());
    EXPECT_EQ(job.report().note, "");
}

TEST_F(BareArrays, AreOrderedByWhatTheirKernelsDoAndSurviveAFault) {
    Scheduler& own = start_built(three);
    Numbers x = counting(items);
    Numbers y(items);
    vgpu::inject({.stage = Stage::kernel, .after = 4});
    own.parallel_for(items, affine(1, x, y));
    own.parallel_for(items, advance(2, y));
    own.parallel_for(items, affine(3, y, x)).wait();
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(advanced(i), 2), 3); }));
}

TEST_F(BareArrays, OneArrayMayBeBothArguments) {
    Scheduler& own = start(three);
    Numbers x = counting(2 * items);
    own.parallel_for(2 * items, affine(1, x, x)).wait();
    EXPECT_TRUE(explains(2 * items, affine(1, x, x), {"inout(x).stride(1)", "inout(y).stride(1)"}));
    // Its first half goes to the second.
    const Task copy = Program{R"(kernel void k(int n, global const uint* x, global uint* y) {
        y[n + get_global_id(0)] = x[n - 1 - get_global_id(0)];
    })"}
                          .kernel("k")(items, x, x);
    EXPECT_TRUE(explains(items, copy, {"shared(x)", "shared(y)"}));
    own.parallel_for(items, copy).wait();
    EXPECT_TRUE(
        follows(x, [](std::size_t i) { return advanced(std::min(i, (2 * items) - 1 - i)); }));
}

TEST_F(BareArrays, OfWritesThatRaceOneWinsWhole) {
    const Kernel kernel = Program{R"(
        kernel void k(global const char* is_odd, global const uint* at, global uint* y) {
            size_t i = get_global_id(0);
            y[at[i]] = is_odd[i] ? 0x0100 : 0x0001;
        })"}
                              .kernel("k");
    // Each place is written from both ends of the range, each time in another byte.
    Numbers at = counting(items);
    std::vector<char> is_odd(items);
    std::iota(at.rbegin(), at.rbegin() + (items / 2), 0U);
    std::fill_n(is_odd.begin(), items / 2, 1);
    Numbers y(items / 2);
    Scheduler& own = start(three);
    for (const DeviceInfo& device : own.devices()) {
        own.parallel_for(0, kernel(is_odd, at, shared(y)), {.devices = device.index}).wait();
    }
    own.parallel_for(items, kernel(is_odd, at, y)).wait();
    EXPECT_EQ(std::ranges::count(y, 0x0100U) + std::ranges::count(y, 0x0001U), y.size());
}

TEST_F(BareArrays, ALaterStepSeesAllThatAnEarlierOneWrote) {
    Scheduler& own = start(three);
    const Numbers x = counting(items);
    Numbers y(items);
    Numbers z(items);
    const Task together = affine(1, x, y).then(advance(2, y));
    EXPECT_EQ(own.explain(items, together).find("Once all"), std::string::npos);
    for (const Task& task :
         {together.then(blend(items, y, z)), together.then(blend(items, in(y), out(z)))}) {
        std::ranges::fill(y, 0);
        EXPECT_TRUE(explains(items, task, {"Once all chunks"}));
        own.parallel_for(items, task).wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return advanced(advanced(i), 2); }));
        EXPECT_TRUE(follows(z, [&](std::size_t i) { return blended(y, i); }));
    }
}

TEST_F(BareArrays, APlanFollowsTheScalarsThatItDependsOn) {
    Scheduler& own = start(three);
    const Numbers x = counting(items + 100);
    for (std::size_t n = 0; n < 12; ++n) {
        Numbers y(items + 50, 9);
        own.parallel_for(items, bare("shifted")(n % 5, x, y)).wait();
        EXPECT_TRUE(
            follows(y, [&](std::size_t i) { return i - (n % 5) < items ? i + (n % 5) : 9; }));
        // The plan is first widened to many values of this scalar, and then outgrown.
        std::ranges::fill(y, 9);
        const std::size_t limit = std::min(n * n * n * 100, items);
        own.parallel_for(items, bare("guarded")(limit, x, y)).wait();
        EXPECT_TRUE(follows(y, [&](std::size_t i) { return i < limit ? i + 1 : 9; }));
    }
}

TEST_F(BareArrays, ScalarsMayBeInStructsAndVectors) {
    struct Layout {
        float scale;
        int pitch;
    };
    start(three);
    const Kernel kernel = Program{R"(
        typedef struct { float scale; int pitch; } Layout;
        kernel void k(Layout layout, int2 at, global float* y) {
            y[at.y + get_global_id(0) * layout.pitch] *= layout.scale;
        })"}
                              .kernel("k");
    std::vector<float> y(10'000);
    EXPECT_TRUE(
        explains(1000, kernel(Layout{2, 7}, std::array{0, 70}, y), {".stride(7).shift(70)"}));
    EXPECT_TRUE(
        explains(1000, kernel(Layout{2, 5}, std::array{0.0, 50.0}, y), {".stride(5).shift(50)"}));
}

TEST_F(BareArrays, RaggedRowsComeFromOffsetsThatNoJobIsWriting) {
    Scheduler& own = start(three);
    constexpr std::size_t rows = 5000;
    Numbers offsets{0};
    for (std::size_t row = 0; row < rows; ++row) {
        offsets.push_back(offsets.back() + static_cast<std::uint32_t>(row % 7));
    }
    const Numbers columns(offsets.back(), 2);
    const Numbers values(offsets.back(), 5);
    const Numbers x{0, 0, 3};
    Numbers y(rows);
    const Kernel multiply = Program{kernels::regions}.kernel("csr_times_vector");
    const auto check = [&](const auto& starts, const char* becomes) {
        const Task task = multiply(starts, columns, values, x, y);
        EXPECT_TRUE(explains(rows, task, {becomes}));
        std::ranges::fill(y, 0);
        return own.parallel_for(rows, task);
    };
    const auto is_right = [&] { return follows(y, [](std::size_t row) { return row % 7 * 15; }); };
    check(offsets, "in(values).stride(1).rows(offsets)").wait();
    EXPECT_TRUE(is_right());
    const Buffer<std::uint32_t> resident = own.buffer(offsets);
    check(resident, "in(values).stride(1).rows(offsets)").wait();
    EXPECT_TRUE(is_right());
    resident.write(offsets);
    check(resident, "whole(values)").wait();
    EXPECT_TRUE(is_right());

    Numbers late(rows + 1);
    std::promise<void> release;
    own.submit(HostStep{[&](std::span<std::uint32_t> to) {
        release.get_future().wait();
        std::ranges::copy(offsets, to.begin());
    }}(out(late)));
    const Job job = check(late, "whole(values)");
    release.set_value();
    job.wait();
    EXPECT_TRUE(is_right());
}

TEST_F(BareArrays, ImagesAreCutIntoRowsWithTheirHalos) {
    Scheduler& own = start(three);
    const Range size{40, 900};
    std::vector<float> x(4 * 40 * 900);
    std::ranges::generate(x, [next = 0U]() mutable { return static_cast<float>(next++ % 251); });
    std::vector<float> ours(x.size());
    std::vector<float> declared(x.size());
    const Kernel blur = Program{kernels::filters}.kernel("blur");
    const Task task = blur(image(x, size, 4), image(ours, size, 4));
    EXPECT_TRUE(
        explains(size, task, {": in(x).stride(160).halo(2, 2)\n", ": out(y).stride(160)\n"}));
    own.parallel_for(size, task).wait();
    own.submit(size, blur(in(image(x, size, 4)), out(image(declared, size, 4)))).wait();
    EXPECT_EQ(ours, declared);
}

TEST_F(BareArrays, ATwinGetsThemAsSpans) {
    const auto both = affine.with_twin(
        [](Chunk chunk, int add, std::span<const std::uint32_t> x, std::span<std::uint32_t> y) {
            for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
                y[i] = advanced(x[i], add);
            }
        });
    Numbers x = counting(items);
    Numbers y(items);
    const Job job = waited(start(three).parallel_for(items, both(4, x, y), {.devices = "host"}));
    EXPECT_EQ(job.report().host.items, items);
    EXPECT_TRUE(follows(y, [](std::size_t i) { return advanced(i, 4); }));
}

TEST_F(BareArrays, TheReportSaysWhyAJobWasNotSplit) {
    Numbers x(1);
    Numbers y(51);
    const Job job = waited(start(three).parallel_for(items, bare("ticketed")(50, x, y)));
    EXPECT_EQ(total(job, &DeviceReport::chunks), 1);
    EXPECT_TRUE(job.report().note.starts_with(
        "kernel 'ticketed' runs unsplit, because of argument 3: <source>:108: work-groups may"))
        << job.report().note;
}

TEST_F(BareArrays, AWriteThroughAnInputIsRefusedBeforeAnythingRuns) {
    Scheduler& own = start(three);
    Numbers x = counting(items);
    const Numbers& fixed = x;
    Numbers y(items, 1);
    const Kernel kernel = bare("const_dropped");
    for (const Task& task : {kernel(0, in(x), y), kernel(0, whole(x), y),
                             kernel(0, in(x).stride(1), y), kernel(0, fixed, y)}) {
        for (const Job& job : {own.parallel_for(items, task), own.submit(items, task)}) {
            EXPECT_TRUE(
                fails(job, errc::invalid_argument, {"argument 2", "<source>:90 writes it"}));
        }
    }
    EXPECT_EQ(x, counting(items));
    // This one cannot be reached.
    own.parallel_for(items, bare("guarded")(0, x, in(y))).wait();
}

TEST_F(BareArrays, AModifierIsTrustedUnlessTheKernelIsShownToLeaveIt) {
    Scheduler& own = start(three);
    Numbers x = counting(items);
    Numbers y(items);
    EXPECT_TRUE(fails(own.parallel_for(items, bare("clamped")(items, in(x).halo(1), y)),
                      errc::invalid_argument, {"argument 2", "<source>:12 reads element", "halo"}));
    own.parallel_for(items, bare("clamped")(items, in(x).halo(2, 1), y)).wait();
    // Only the data keeps this one in its slices.
    const Job job = waited(own.parallel_for(items, bare("gathered")(items, in(x).stride(1), y)));
    EXPECT_EQ(y, x);
    EXPECT_EQ(total(job, &DeviceReport::bytes_up), 4 * items);
}

TEST_F(BareArrays, AnUnprovedDeclarationStandsIfItsArrayFitsNoDevice) {
    const Numbers x = counting(1U << 20U);
    Numbers y(x.size());
    start({{}, {}}, {.memory_limit = 1U << 20U})
        .parallel_for(x.size(), bare("gathered")(x.size(), in(x), out(y)))
        .wait();
    EXPECT_EQ(y, x);
}

TEST_F(BareArrays, OneThatIsTooShortIsRefused) {
    Scheduler& own = start(three);
    Numbers x(items);
    Numbers y(items - 1);
    EXPECT_TRUE(fails(own.parallel_for(items, affine(1, x, y)), errc::invalid_argument,
                      {"argument 3", "writes element 65535, but its elements are 0 to 65534"}));
    y.resize(items / 2);
    EXPECT_TRUE(fails(own.submit(items, affine(1, y, x)), errc::invalid_argument,
                      {"argument 2", "reads element 65535"}));
    std::vector<double> wrong(items / 4);
    EXPECT_TRUE(
        fails(own.parallel_for(items, affine(1, x, wrong)), errc::invalid_argument, {"doubles"}));
}

TEST_F(BareArrays, ACertainAccessBeforeTheStartOrThroughNullIsRefused) {
    const Program own{R"(
        kernel void by_int(global uint* y) { int i = get_global_id(0); y[i - 1] = 1; }
        kernel void by_size(global uint* y) { y[get_global_id(0) - 1] = 1; }
        kernel void optional(int use, global const uint* a, global const uint* b, global uint* y) {
            y[get_global_id(0)] = (a ? a[get_global_id(0)] : 3) + (use ? b[0] : 4);
        })"};
    Scheduler& all = start(three);
    Numbers y(items);
    Numbers none;
    for (const char* name : {"by_int", "by_size"}) {
        EXPECT_TRUE(fails(all.parallel_for(items, own.kernel(name)(y)), errc::invalid_argument,
                          {"writes element -1"}));
    }
    EXPECT_TRUE(fails(all.parallel_for(items, fill(1, none)), errc::invalid_argument,
                      {"argument 2", "writes it, but it is null or empty"}));
    const Kernel optional = own.kernel("optional");
    EXPECT_TRUE(fails(all.submit(items, optional(1, nullptr, nullptr, y)), errc::invalid_argument,
                      {"argument 3", "reads it, but it is null or empty"}));
    all.parallel_for(items, optional(0, nullptr, none, y)).wait();
    EXPECT_EQ(y, Numbers(items, 7));
    all.parallel_for(items, optional(0, none, nullptr, y)).wait();
    EXPECT_EQ(y, Numbers(items, 7));
}

TEST_F(BareArrays, AnOutputThatOnlyAnotherStepWritesIsCheckedToo) {
    Scheduler& own = start_built(three);
    Numbers x = counting(items);
    Numbers y(items);
    own.parallel_for(range(), blend(items, out(x), out(y)).then(fill(9, out(x)))).wait();
    const Numbers first = counting(items);
    EXPECT_TRUE(follows(y, [&](std::size_t i) { return blended(first, i); }));
    own.parallel_for(range(), fill(2, out(x)).then(blend(items, out(x), out(y)))).wait();
    EXPECT_TRUE(follows(y, [&](std::size_t i) { return blended(x, i); }));
}

} // namespace
} // namespace test
