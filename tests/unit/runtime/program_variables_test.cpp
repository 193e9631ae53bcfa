#include "core_fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::runtime {
namespace {

TEST(ProgramVariables, AProgramsJobsKeepToTheCopyThatTheFirstUsed) {
    Task task = Program(add_source).kernel("add")();
    ProgramVariables variables;
    const auto claim = [&](const plan::DeviceSet& devices, std::uint64_t generation,
                           std::uint64_t build) {
        return [=, &variables, &task] {
            variables.claim(detail::Access::steps(task).at(0),
                            {work::ProgramId{build}, add_signature("total")}, devices, generation);
        };
    };
    EXPECT_TRUE(
        test::throws(claim({first_gpu, second_gpu}, 0, 1), errc::invalid_argument, {"total"}));
    claim({first_gpu}, 0, 1)();
    claim({first_gpu}, 0, 1)();
    EXPECT_TRUE(test::throws(claim({second_gpu}, 0, 1), errc::invalid_argument, {"one device"}));
    EXPECT_TRUE(test::throws(claim({first_gpu}, 1, 1), errc::data_lost));
    EXPECT_TRUE(test::throws(claim({first_gpu}, 0, 2), errc::invalid_argument, {"another build"}));
}

} // namespace
} // namespace clsched::runtime
