#include "work/survey.hpp"

#include <gtest/gtest.h>

namespace clsched::work {
namespace {

KernelSurvey survey_of_k(const std::string& body, const std::string& before = "") {
    const std::vector<std::string> files{
        before + "\nkernel void k(int n, global int* x, global int* count) {" + body + "}\n" +
        "kernel void other(global int* x) { atomic_inc(x + get_global_id(2)); }"};
    return survey(Outline(files, "")).of_kernel("k");
}

TEST(KernelSurveys, AtomicsOnlyCountForOtherArraysWhenThatIsPlain) {
    for (const char* body : {"x[0] = 1;", "x[atomic_inc(count)] = 1;", "atom_add(&count[x[0]], 1);",
                             "atomic_inc((volatile global uint*)count + 1); *x = 1;",
                             "local int own; atomic_inc(&own);"}) {
        EXPECT_FALSE(survey_of_k(body).may_use_atomics_on(1, 3)) << body;
    }
    for (const char* body :
         {"atomic_inc(x);", "atomic_min(&x[n], 1);", "global int* p = x; atomic_inc(p);",
          "count = x; atomic_inc(count);", "atomic_inc(n + x);", "atomic_inc(count ? x : count);",
          "other(x);", "{ global int* count = x; atomic_inc(count); }"}) {
        EXPECT_TRUE(survey_of_k(body).may_use_atomics_on(1, 3)) << body;
    }
    EXPECT_TRUE(
        survey_of_k("BUMP(x);", "#define BUMP(p) atomic_##inc(p)").may_use_atomics_on(1, 3));
    EXPECT_TRUE(survey_of_k("bump(x);", "void bump(global int* p) { atom_inc(p); }")
                    .may_use_atomics_on(1, 3));
}

TEST(KernelSurveys, DimensionsAreThoseThatItOrItsHelpersAskAbout) {
    EXPECT_EQ(survey_of_k("x[get_global_id(0)] = get_local_size(0);").dimensions, 1U);
    EXPECT_EQ(survey_of_k("x[get_group_id(1)] = 0;").dimensions, 2U);
    EXPECT_EQ(survey_of_k("x[get_global_id(n)] = 0;").dimensions, 3U);
    EXPECT_EQ(survey_of_k("x[Y] = 0;", "#define Y get_global_id(1)").dimensions, 2U);
}

TEST(KernelSurveys, OnlyABuiltInTypeIsKnownToHoldNumbers) {
    const std::vector<std::string> files{
        "typedef struct { int a, b; } S; kernel void k(global S* s, global float4* x) {}"};
    const Survey found = survey(Outline(files, ""));
    EXPECT_FALSE(found.of_kernel("k").parameters.at(0).has_numbers);
    EXPECT_TRUE(found.of_kernel("k").parameters.at(1).has_numbers);
}

} // namespace
} // namespace clsched::work
