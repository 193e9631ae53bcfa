#pragma once

#include "kernels/bare.hpp"
#include "support/common.hpp"
#include "support/plain_launch.hpp"

#include <string>

namespace test {

/// One launch of a kernel of cl_kernels/bare.cl, and what its two arrays should become.
struct BareCall {
    const char* kernel = nullptr;
    std::vector<std::size_t> size;
    int n = 0;
    std::size_t x = 0;
    std::size_t y = 0;
    const char* becomes_x = nullptr;
    const char* becomes_y = nullptr;
    std::size_t group = 0;
    std::size_t offset = 0;

    [[nodiscard]] clsched::Range range() const {
        const clsched::Range own =
            size.size() == 1 ? clsched::Range{size[0]} : clsched::Range{size[0], size[1]};
        return (group == 0 ? own : own.local(group)).offset(offset);
    }

    static Numbers scrambled(std::size_t count, std::uint32_t seed) {
        Numbers numbers(count);
        std::ranges::generate(numbers,
                              [&] { return (seed = (seed * 1664525) + 1013904223) >> 12U; });
        return numbers;
    }

    /// Whether `run(x, y)` leaves both arrays as one plain launch does.
    [[nodiscard]] testing::AssertionResult agrees(const Plain& plain, const auto& run) const {
        std::array ours{scrambled(x, 1), scrambled(y, 2)};
        std::array theirs = ours;
        const std::array buffers{plain.upload(theirs[0]), plain.upload(theirs[1])};
        cl::Kernel own(plain.program, kernel);
        own.setArg(0, n);
        own.setArg(1, buffers[0]);
        own.setArg(2, buffers[1]);
        const bool is_flat = size.size() == 1;
        launch_and_wait(plain.queue, own, is_flat ? cl::NDRange(offset) : cl::NullRange,
                        is_flat ? cl::NDRange(size[0]) : cl::NDRange(size[0], size[1]),
                        group == 0 ? cl::NullRange : cl::NDRange(group));
        plain.download(buffers[0], theirs[0]);
        plain.download(buffers[1], theirs[1]);
        run(ours[0], ours[1]);
        return (ours == theirs ? testing::AssertionSuccess() : testing::AssertionFailure())
               << kernel;
    }
};

inline const std::vector<BareCall>& bare_calls() {
    constexpr std::size_t m = 20480;
    constexpr int n = m;
    // clang-format off
    static const std::vector<BareCall> calls{
        {"guarded", {m}, n - 37, m - 37, m - 37, "in(x).stride(1)", "out(y).stride(1)"},
        {"clamped", {m}, n - 5, m - 5, m - 5, "in(x).stride(1).halo(2, 1)", "out(y).stride(1)"},
        {"interior", {m}, n, m, m, "in(x).stride(1).halo(1, 1)", "inout(y).stride(1)"},
        {"either", {m}, 0, m, m, "in(x).stride(1)", "out(y).stride(1)"},
        {"sometimes", {m}, 0, m, m, "in(x).stride(1)", "inout(y).stride(1)"},
        {"accumulated", {m}, 5, 5 * m, m + 9, "in(x).stride(5)", "out(y).stride(1)"},
        {"walked", {m}, 0, 3 * m, 3 * m, "in(x).stride(3)", "out(y).stride(3)"},
        {"shifted", {m}, 700, m + 1400, m + 900, "in(x).stride(1).shift(1400)", "out(y).stride(1).shift(700)"},
        {"from_offset", {m}, 0, m + 333, m, "in(x).stride(1)", "out(y).stride(1), shifted back by 333", 0, 333},
        {"planar", {m}, n, 3 * m, m, "in(x).stride(1).planes(3, 20480)", "out(y).stride(1)"},
        {"grid_stride", {m}, 4 * n, 4 * m, 4 * m, "in(x).stride(1).planes(4, 20480)", "out(y).stride(1).planes(4, 20480)"},
        {"grid_stride", {m}, 70001, 70001, 70001, "in(x).stride(1).planes(4, 20480), of which the last is short", "out(y).stride(1).planes(4, 20480), of which the last is short"},
        {"grid_stride", {1024}, 2500, 2500, 2500, "in(x).stride(1).planes(3, 1024), of which the last is short", "out(y).stride(1).planes(3, 1024), of which the last is short"},
        {"transposed", {304, 304}, 301, 90601, 90601, "in(x).stride(301)", "out(y).stride(1).planes(301, 301)"},
        {"rows_first", {300, 70}, 70, 21000, 21000, "in(x).stride(70)", "out(y).stride(70)"},
        {"vectors", {m}, 0, 2 * m, 4 * m, "in(x).stride(2)", "out(y).stride(4)"},
        {"group_sums", {m}, 0, m, m / 64, "in(x).stride(1)", "out(y).per_group(1)", 64},
        {"by_rows", {m}, 100, 32000, 32000, "in(x).per_group(100)", "out(y).per_group(100)", 64},
        {"exponents", {m}, 0, m, m, "in(x).stride(1)", "out(y).stride(1)"},
        {"by_groups", {m}, 0, m, m, "in(x).stride(1)", "out(y).stride(1)"},
        {"helped", {m}, 0, 2 * m, 2 * m, "in(x).stride(2)", "out(y).stride(2)"},
        {"reversed", {m}, n, m, m, "in(x).stride(1)", "shared(y); <source>:81: no slices"},
        {"gathered", {m}, n, m, m, "whole(x); <source>:84: its index is read from memory", "out(y).stride(1)"},
        {"wrapped", {m}, 0, m, m, "whole(x); <source>:87: its index may overflow", "out(y).stride(1)"},
        {"const_dropped", {m}, 0, m, m, "inout(x).stride(1)", "in(y).stride(1)"},
        {"by_vendor", {m}, 0, m + 2, m, "in(x).stride(1).halo(0, 2)", "out(y).stride(1)"},
        {"counted", {m}, 100, m, 100, "in(x).stride(1)", "reduction(y)"},
        {"least", {m}, 0, m, 1, "in(x).stride(1)", "reduction(y)"},
        {"ticketed", {m}, 50, 1, 51, "in(x)", "inout(y); <source>:108: work-groups may communicate"},
    };
    // clang-format on
    return calls;
}

inline void check_declarations(const clsched::Scheduler& scheduler) {
    const clsched::Program program{kernels::bare};
    for (const BareCall& call : bare_calls()) {
        Numbers x(call.x);
        Numbers y(call.y);
        const std::string text =
            scheduler.explain(call.range(), program.kernel(call.kernel)(call.n, x, y));
        for (const std::string wanted : {call.becomes_x, call.becomes_y}) {
            const char* end = wanted.find(';') == std::string::npos ? "\n" : "";
            EXPECT_PRED_FORMAT2(testing::IsSubstring, ": " + wanted + end, text);
        }
    }
}

/// Runs every call in host memory and in Buffers, split and whole, and with a first attempt's
/// declarations.
inline void check_bare_calls(clsched::Scheduler& scheduler, bool with_declarations) {
    using clsched::in, clsched::out;
    const Plain plain(kernels::bare);
    const clsched::Program program{kernels::bare};
    for (const BareCall& call : bare_calls()) {
        const clsched::Kernel kernel = program.kernel(call.kernel);
        EXPECT_TRUE(call.agrees(plain, [&](Numbers& x, Numbers& y) {
            scheduler.parallel_for(call.range(), kernel(call.n, x, y)).wait();
        }));
        EXPECT_TRUE(call.agrees(plain, [&](Numbers& x, Numbers& y) {
            scheduler.submit(call.range(), kernel(call.n, x, y)).wait();
        })) << "whole";
        EXPECT_TRUE(call.agrees(plain, [&](Numbers& x, Numbers& y) {
            const std::array buffers{scheduler.buffer(x), scheduler.buffer(y)};
            scheduler.parallel_for(call.range(), kernel(call.n, buffers[0], buffers[1]));
            x = buffers[0].read();
            y = buffers[1].read();
        })) << "in Buffers";
        if (with_declarations && call.kernel != std::string_view("const_dropped")) {
            EXPECT_TRUE(call.agrees(plain, [&](Numbers& x, Numbers& y) {
                scheduler.parallel_for(call.range(), kernel(call.n, in(x), out(y))).wait();
            })) << "as in and out";
        }
    }
}

} // namespace test
