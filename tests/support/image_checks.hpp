#pragma once

// What images must do on any devices.

#include "support/common.hpp"

#include <cmath>
#include <span>

namespace test {

struct ImageChecks {
    static constexpr const char* source = R"(
        constant sampler_t near = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        kernel void rows(read_only image2d_t x, global const uint* add, write_only image2d_t y) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            if (at.x < get_image_width(y) && at.y < get_image_height(x)) {
                write_imageui(y, at, read_imageui(x, near, at - (int2)(0, 1)) +
                                     2 * read_imageui(x, near, at + (int2)(0, 2)) + add[at.y]);
            }
        }
        kernel void evens(write_only image2d_t y) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            if (at.x % 2 == 0) write_imageui(y, at, (uint4)(at.y));
        }
        kernel void sample(read_only image2d_t x, sampler_t how, global float4* y) {
            y[get_global_id(0)] = read_imagef(x, how, (float2)(get_global_id(0) * 0.25f + 0.125f, 0.5f));
        }
        kernel void lines(read_only image1d_array_t x, global int* y) {
            y[get_global_id(0)] = read_imagei(x, near, (int2)(1, get_global_id(0))).y;
        }
        kernel void kinds(read_only image1d_t a, read_only image2d_array_t c, read_only image3d_t d,
                          global int* y) {
            int i = get_global_id(0);
            y[i] = read_imagei(a, near, i).x +
                   read_imagei(c, near, (int4)(1, 0, i, 0)).z + read_imagei(d, near, (int4)(0, 1, i, 0)).w;
        })";
    static constexpr std::size_t width = 101;
    static constexpr std::size_t height = 333;
    static constexpr std::size_t row = 4 * width;

    static Numbers filtered(const Numbers& x) {
        Numbers y(x.size());
        for (std::size_t i = 0; i < x.size(); ++i) {
            const std::size_t own = i / row;
            y[i] = x[own > 0 ? i - row : i] +
                   (2 * x[(std::min(own + 2, height - 1) * row) + (i % row)]) +
                   static_cast<std::uint32_t>(own);
        }
        return y;
    }

    [[nodiscard]] clsched::Task filter(auto& from, auto& to) const {
        using namespace clsched;
        return images.kernel("rows")(in(image(from, size, 4)).halo(1, 2), in(add).stride(1),
                                     out(image(to, size, 4)));
    }

    void check_filter(clsched::Scheduler& own, const clsched::JobOptions& options) const {
        const Numbers x = counting(row * height);
        Numbers y(x.size());
        own.parallel_for(rounded, filter(x, y), options).wait();
        EXPECT_EQ(y, filtered(x));

        auto now = own.buffer(x);
        auto next = own.buffer<std::uint32_t>(x.size());
        Numbers ideal = x;
        for (int step = 0; step < 7; ++step) {
            step == 5 ? own.submit(rounded, filter(now, next), options)
                      : own.parallel_for(rounded, filter(now, next), options);
            std::swap(now, next);
            ideal = filtered(ideal);
        }
        EXPECT_EQ(now.read(), ideal);
    }

    void check_partial_writes(clsched::Scheduler& own, const clsched::JobOptions& options) const {
        using namespace clsched;
        Numbers y(row * height, 7);
        own.parallel_for(size, images.kernel("evens")(inout(image(y, size, 4))), options).wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return i % row / 4 % 2 == 0 ? i / row : 7; }));
    }

    void check_samplers(clsched::Scheduler& own, const clsched::JobOptions& options) const {
        using namespace clsched;
        const std::vector<std::array<std::uint8_t, 4>> x{{0}, {51}, {102}, {255}};
        std::vector<std::array<float, 4>> y(8);
        const auto reds = [&](Sampler sampler) {
            const auto pixels = whole(image(x, {4, 1}, 4).normalized());
            own.parallel_for(y.size(), images.kernel("sample")(pixels, sampler, out(y)), options)
                .wait();
            std::vector<long> all;
            std::ranges::transform(y, std::back_inserter(all),
                                   [](auto pixel) { return std::lround(255 * pixel[0]); });
            return all;
        };
        using All = std::vector<long>;
        EXPECT_EQ(reds({}), (All{0, 0, 0, 0, 51, 51, 51, 51}));
        EXPECT_EQ(reds({.normalized = true}), (All{0, 51, 102, 255, 255, 255, 255, 255}));
        EXPECT_EQ(reds({true, Sampler::Addressing::repeat}),
                  (All{0, 51, 102, 255, 0, 51, 102, 255}));
        EXPECT_EQ(reds({.filter = Sampler::Filter::linear})[4], 32);
    }

    void check_kinds(clsched::Scheduler& own, const clsched::JobOptions& options) const {
        using namespace clsched;
        constexpr std::size_t count = 200;
        std::vector<std::int16_t> x(16 * count);
        std::iota(x.begin(), x.end(), std::int16_t{-5});
        const auto first = [&](std::size_t each) { return std::span(x).first(each * count); };
        std::vector<std::int32_t> y(count);
        own.parallel_for(count,
                         images.kernel("kinds")(in(image(first(4), count, 4)),
                                                in(image(x, {2, 2, count}, 4)),
                                                in(image(x, {2, 2, count}, 4)), out(y)),
                         options)
            .wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return (36 * i) + 6 + 11 - 15; }));
        // On any device, since NVIDIA's are passed over.
        own.parallel_for(count, images.kernel("lines")(in(image(first(8), {2, count}, 4)), out(y)))
            .wait();
        EXPECT_TRUE(follows(y, [](std::size_t i) { return 8 * i; }));
    }

    clsched::Program images{source};
    clsched::Range size{width, height};
    clsched::Range rounded = clsched::Range{104, 336}.local(8, 4);
    Numbers add = counting(height);
};

} // namespace test
