// `Options::check`, with the test playing a device whose rounding varies as it is told.

#include "work/access.hpp"
#include "work/binding.hpp"
#include "work/check.hpp"

#include <clsched/clsched.hpp>

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace clsched::work {
namespace {

/// The check's complaint about a sum in which each chunk reads `excess` terms too many.
std::string complaint_about_sum(std::size_t excess, const std::function<bool(int)>& rounds_up) {
    const std::vector<float> terms(64, 3);
    float sum = 0;
    Task task = Program{"kernel void sum(global float* x, global float* total) {}"}.kernel("sum")(
        in(terms), reduction(sum, std::plus{}, 0));
    Signature signature;
    signature.name = "sum";
    signature.largest_group = 64;
    const DeviceType type = builtin_type("float").value_or(DeviceType{});
    signature.parameters = {{"x", "float*", Space::global, type},
                            {"total", "float*", Space::global, type}};
    const Target target{{}, std::make_shared<Signature>(signature)};
    ActiveTask active(work::bind(Range{terms.size()}.local(4), detail::Access::steps(task), true,
                                 {&target, 1}, {64, mib}));
    int runs = 0;
    try {
        check(active, [&](const BoundTask& launch) {
            const auto* x = reinterpret_cast<const float*>(launch.arrays[0].host);
            float& total = *reinterpret_cast<float*>(launch.arrays[1].host);
            total =
                std::accumulate(x + launch.indices.begin, x + launch.indices.end + excess, total);
            total = rounds_up(runs++) ? std::nextafter(total, HUGE_VALF) : total;
        });
    } catch (const Error& error) {
        return error.what();
    }
    return "";
}

TEST(Check, AcceptsASumThatRoundsDifferentlyInAnyTwoRuns) {
    for (int first = 0; first < 24; ++first) {
        for (int second = first; second < 30; ++second) {
            ASSERT_EQ(
                complaint_about_sum(0, [&](int run) { return run == first || run == second; }), "")
                << "runs " << first << " and " << second;
        }
    }
}

TEST(Check, FindsASumThatReadsOneTermTooMany) {
    const std::string complaint = complaint_about_sum(1, [](int /*run*/) { return false; });
    EXPECT_NE(complaint.find("is read outside its slice"), std::string::npos) << complaint;
}

} // namespace
} // namespace clsched::work
