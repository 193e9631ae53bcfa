#include "devices/fixture.hpp"
#include "kernels/splitting.hpp"
#include "support/plain_launch.hpp"

#include <array>
#include <random>

namespace test {
namespace {

using namespace clsched;

struct Splitting : OnDevices {
    Program tricky{kernels::splitting};
};

struct SurveyCase {
    explicit SurveyCase(std::mt19937_64& random) : dimensions(1 + (random() % 3)) {
        // Few, because PoCL compiles the kernel again for each.
        constexpr std::array<std::array<std::size_t, 3>, 6> groups{
            {{1, 1, 1}, {24, 1, 1}, {1, 1, 1}, {4, 3, 1}, {1, 1, 1}, {2, 2, 5}}};
        group = groups.at(((dimensions - 1) * 2) + (random() % 2));
        const std::size_t last = dimensions - 1;
        for (std::size_t d = 0; d < last; ++d) {
            size.at(d) = group.at(d) * (1 + (random() % 4));
            section *= size.at(d);
        }
        size.at(last) = group.at(last) * (1 + (random() % 300));
        unpadded = size;
        padded = random() % 2 == 0;
        unpadded.at(last) -= padded ? random() % group.at(last) : 0;
        stride = static_cast<cl_uint>(1 + (random() % 3));
        halo = static_cast<cl_uint>(random() % 4);
        // Sometimes shorter than the range covers, and sometimes longer.
        count = std::max<std::size_t>(1, (unpadded.at(last) * section * stride) -
                                             (random() % 2 * (section / 2))) +
                (random() % 2 * 50);
    }

    [[nodiscard]] Range range() const {
        const std::array<Range, 3> ranges{Range{unpadded[0]}, Range{unpadded[0], unpadded[1]},
                                          Range{unpadded[0], unpadded[1], unpadded[2]}};
        const Range range = ranges.at(dimensions - 1).local(group[0], group[1], group[2]);
        return padded ? range.padded() : range;
    }

    [[nodiscard]] cl::NDRange plain(const std::array<std::size_t, 3>& sides) const {
        const std::array<cl::NDRange, 3> ranges{cl::NDRange{sides[0]},
                                                cl::NDRange{sides[0], sides[1]},
                                                cl::NDRange{sides[0], sides[1], sides[2]}};
        return ranges.at(dimensions - 1);
    }

    std::size_t dimensions;
    std::array<std::size_t, 3> group{};
    std::array<std::size_t, 3> size{1, 1, 1};
    std::array<std::size_t, 3> unpadded{};
    std::size_t section = 1;
    bool padded = false;
    cl_uint stride = 1;
    cl_uint halo = 0;
    cl_ulong count = 0;
};

TEST_F(Splitting, RandomRangesGiveTheResultOfOnePlainLaunch) {
    const Plain plain(kernels::splitting);
    cl::Kernel reference(plain.program, "survey");
    const Kernel survey = tricky.kernel("survey");
    // Little memory forces many chunks, even on a GPU that could take each range at once.
    Scheduler tight({.memory_limit = 96 * 1024});
    std::mt19937_64 random(2024);
    std::uint64_t chunks = 0;
    constexpr std::size_t rounds = 90;
    for (std::size_t round = 0; round < rounds; ++round) {
        SCOPED_TRACE(round);
        const SurveyCase shape(random);
        const std::size_t last = shape.dimensions - 1;
        std::vector<cl_ulong> x(shape.count);
        std::vector<cl_ulong> y(shape.count);
        std::ranges::generate(x, std::ref(random));
        std::ranges::generate(y, std::ref(random));
        std::vector<cl_ulong> groups(shape.size.at(last) / shape.group.at(last));

        std::vector<cl_ulong> expected_y = y;
        std::vector<cl_ulong> expected_groups = groups;
        const std::array buffers{plain.upload(x), plain.upload(y), plain.upload(groups)};
        reference.setArg(0, shape.stride);
        reference.setArg(1, shape.halo);
        reference.setArg(2, shape.count);
        for (cl_uint i = 0; i < buffers.size(); ++i) {
            reference.setArg(3 + i, buffers.at(i));
        }
        launch_and_wait(plain.queue, reference, cl::NullRange, shape.plain(shape.size),
                        shape.plain(shape.group));
        plain.download(buffers[1], expected_y);
        plain.download(buffers[2], expected_groups);

        const std::size_t per_index = shape.section * shape.stride;
        const Task task =
            survey(shape.stride, shape.halo, shape.count, in(x).stride(per_index).halo(shape.halo),
                   inout(y).stride(per_index), out(groups).per_group(1));
        const std::size_t where = round % (tight.devices().size() + 1);
        const JobOptions options{.devices = where < tight.devices().size()
                                                ? Filter(tight.devices()[where].index)
                                                : Filter()};
        const Job job = round % 7 == 6 ? scheduler.submit(shape.range(), task)
                                       : tight.parallel_for(shape.range(), task, options);
        job.wait();
        ASSERT_EQ(y, expected_y);
        ASSERT_EQ(groups, expected_groups);
        ASSERT_EQ(total(job, &DeviceReport::items),
                  shape.unpadded[0] * shape.unpadded[1] * shape.unpadded[2]);
        chunks += total(job, &DeviceReport::chunks);
    }
    EXPECT_GT(chunks, 2 * rounds);
}

// Enough groups for a driver that shares local variables between them to be caught.
constexpr std::size_t many = std::size_t{1} << 21U;

TEST_F(Splitting, LocalVariablesBarriersAndARequiredGroupSizeWork) {
    const Numbers x = counting(many);
    Scheduler tight({.memory_limit = many});
    for (const DeviceInfo& device : tight.devices()) {
        Numbers y(many);
        Numbers sums(many / 64);
        tight
            .parallel_for(many, tricky.kernel("mirror")(in(x), out(y), out(sums).per_group(1)),
                          {.devices = device.index})
            .wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i ^ 63U; }));
        EXPECT_TRUE(follows(sums, [](std::size_t group) { return (group * 64 * 64) + 2016; }));
    }
}

TEST_F(Splitting, LocalMemoryArgumentsWork) {
    const Numbers x = counting(many);
    everywhere([&](const JobOptions& options) {
        Numbers y(many);
        const Task task = tricky.kernel("mirror_through")(in(x), out(y), local_memory<cl_uint>(32));
        scheduler.parallel_for(Range{many}.local(32), task, options).wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i ^ 31U; }));
    });
}

TEST_F(Splitting, AKernelThatAMacroWritesMayHaveLocalVariables) {
    const Numbers x = counting(many);
    everywhere([&](const JobOptions& options) {
        Numbers y(many);
        scheduler
            .parallel_for(Range{many}.local(64), tricky.kernel("mirror_uint")(in(x), out(y)),
                          options)
            .wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i ^ 63U; }));
    });
}

TEST_F(Splitting, ElementsMayBeStructsAndVectors) {
    struct alignas(16) Particle {
        std::array<float, 4> position;
        int id;
    };
    constexpr std::size_t count = 5000;
    everywhere([&](const JobOptions& options) {
        std::vector<Particle> particles(count, Particle{{1, 2, 3, 4}, -1});
        std::vector<float> velocities(4 * count);
        std::iota(velocities.begin(), velocities.end(), 0.0F);
        scheduler
            .parallel_for(count, tricky.kernel("drift")(inout(particles), in(velocities)), options)
            .wait();
        for (std::size_t i = 0; i < count; ++i) {
            ASSERT_EQ(particles[i].position[3], static_cast<float>(4 + (4 * i) + 3));
            ASSERT_EQ(particles[i].id, i);
        }
    });
}

TEST_F(Splitting, AKernelMayBeNamedLikeABuiltInFunction) {
    everywhere([&](const JobOptions& options) {
        Numbers x = counting(1024);
        scheduler.parallel_for(x.size(), tricky.kernel("step")(inout(x)), options).wait();
        EXPECT_TRUE(follows(x, [](std::size_t i) { return i + 1; }));
    });
}

TEST_F(Splitting, RangesMayPassTwoToTheThirtyTwo) {
    constexpr std::uint64_t size = (std::uint64_t{1} << 32U) + 4096;
    constexpr unsigned shift = 30;
    std::vector<cl_ulong> expected(10);
    for (std::size_t slot = 1; slot < expected.size(); ++slot) {
        const std::uint64_t i = ((slot / 2) << shift) + (slot % 2) - 1;
        expected[slot] = i + size + (i / 256);
    }
    for (const bool split : {true, false}) {
        std::vector<cl_ulong> seen(expected.size());
        const Task task = tricky.kernel("milestones")(shift, reduction(seen, std::plus{}, 0));
        // The first device to build would otherwise be a single core.
        const JobOptions options{.devices = devices("gpu").empty() ? "!basic,!minimal" : "gpu"};
        const Range range = Range{size}.local(256);
        const Job job = split ? scheduler.parallel_for(range, task, options)
                              : scheduler.submit(range, task, options);
        job.wait();
        EXPECT_EQ(seen, expected);
        EXPECT_EQ(total(job, &DeviceReport::items), size);
    }
}

TEST_F(Splitting, AKernelSeesTheSizeOfARangeTooLongToFinish) {
    const Program own{"kernel void size(global ulong* seen) { *seen = get_global_size(0); }"};
    for (const std::uint64_t size :
         {(std::uint64_t{1} << 44U) - 1, (std::uint64_t{1} << 63U) + 1}) {
        cl_ulong seen = 0;
        const auto larger = [](cl_ulong a, cl_ulong b) { return std::max(a, b); };
        const Job job = scheduler.parallel_for(Range{size}.local(64).padded(),
                                               own.kernel("size")(reduction(seen, larger, 0)));
        ASSERT_TRUE(eventually([&] { return job.progress() > 0; }));
        job.cancel();
        EXPECT_TRUE(fails(job, errc::cancelled));
        EXPECT_EQ(seen, (size + 63) / 64 * 64);
    }
}

TEST_F(Splitting, APrimeRangeRunsEveryItemOnce) {
    everywhere([&](const JobOptions& options) {
        Numbers x = counting(1'000'003);
        scheduler.parallel_for(x.size(), advance(1, inout(x)), options).wait();
        EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(i); }));
    });
}

TEST_F(Splitting, TallTwoDimensionalRangesWork) {
    // More rows of work-groups than the 65,535 that NVIDIA's hardware counts.
    const Program own{R"(kernel void where(global uint* y) {
        y[get_global_id(1) * 2 + get_global_id(0)] = get_group_id(1) * 2 + get_global_id(0);
    })"};
    everywhere([&](const JobOptions& options) {
        Numbers y(2 * 200'000);
        scheduler.submit(Range{2, 200'000}.local(2, 1), own.kernel("where")(out(y)), options)
            .wait();
        EXPECT_EQ(y, counting(y.size()));
    });
}

} // namespace
} // namespace test
