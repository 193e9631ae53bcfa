#include "device/build/prelude.hpp"
#include "support/common.hpp"
#include "support/folder.hpp"
#include "work/conversion.hpp"
#include "work/source_file.hpp"
#include "work/splicing.hpp"

#include <fmt/core.h>

#include <cstring>

namespace test {
namespace {

using clsched::errc;
using clsched::Program;
namespace work = clsched::work;

TEST(Source, ABomAndCarriageReturnsChangeNothing) {
    Folder folder;
    const std::string clean = work::read_source(folder.write("k.cl", "a\\\nb\n"), "").files[0];
    EXPECT_EQ(work::read_source(folder.write("k.cl", "\xEF\xBB\xBF"
                                                     "a\\\r\nb"),
                                "")
                  .files[0],
              clean);
    EXPECT_EQ(work::read_source(folder.write("k.cl", "a\\\rb\r"), "").files[0], clean);
}

TEST(Source, FilesThatCannotBeUsedAreNamedWithTheCause) {
    Folder folder;
    const auto refused = [](const std::filesystem::path& path, std::string_view why) {
        return throws([&] { return Program::from_file(path); }, errc::invalid_argument,
                      {path.filename().string(), why});
    };
    const auto wide = folder.write("wide.cl", std::string_view("\xFF\xFEk\0e\0r\0", 8));
    EXPECT_TRUE(refused(wide, "UTF-16"));
    EXPECT_TRUE(refused(wide.parent_path() / "absent.cl", "No such file"));
    EXPECT_TRUE(refused(wide.parent_path(), "directory"));
    std::filesystem::resize_file(wide, work::largest_source + 1);
    EXPECT_TRUE(refused(wide, "limit"));
}

work::Survey survey(const char* text, const char* options = "") {
    return work::make_source(text, options).survey;
}

TEST(Source, WhatAKernelCannotDoIsOnlyAssumedWhenItsTextShowsIt) {
    EXPECT_FALSE(survey("x[get_group_id(0)] = 1;").ignores_groups);
    EXPECT_FALSE(survey("x[ID(0)] = 1;", "-DID=get_local_id").ignores_groups);
    EXPECT_FALSE(survey("APPLY(barrier, 0);").ignores_groups);
    EXPECT_FALSE(survey("y = sub_group_reduce_add(x);").ignores_groups);
    EXPECT_FALSE(survey("#include OTHER").lacks_local_memory);
    EXPECT_FALSE(survey("#define ID(a) get_##a##_id\nID(group)(0)").ignores_groups);
    EXPECT_TRUE(survey("#define ID(a) get_##a##_id\nID(global)(0)").ignores_groups);
    EXPECT_EQ(survey("float4 a;").alignment, 16U);
    EXPECT_EQ(survey("*(global double4*)p").alignment, 128U);
    EXPECT_EQ(survey("#define V(n) float##n\nV(N) a;", "-DN=8").alignment, 128U);
    EXPECT_EQ(survey("struct __attribute__((aligned(64))) a {};").alignment, 128U);
}

TEST(Source, NoCommentOrNameOfAVariableChangesWhatIsAssumed) {
    for (const std::string name :
         {"local_value", "group", "barrier", "work_group_size", "sub_group_sum", "include",
          "point8", "aligned", "is_aligned", "vector_x", "plasma", "noinline"}) {
        const work::Survey found = survey(
            fmt::format("#include <math.h>\n#define JOIN(a, b) a##b\n// local barrier(0) double4\n"
                        "float {0} = 1; y[get_global_id(0)] = {0};",
                        name)
                .c_str());
        EXPECT_TRUE(found.ignores_groups && found.lacks_local_memory &&
                    found.lacks_hidden_attributes)
            << name;
        EXPECT_EQ(found.alignment, 16U) << name;
    }
}

TEST(Source, AProgramHasStateOnlyIfItMayWriteToAVariableThatLasts) {
    const auto has_state = [](const std::string& text) {
        return !work::make_source(text, "").variables.empty();
    };
    for (const char* text :
         {"global int n = 0; void f() { n = 1; }", "int a, n; void f() { n++; }",
          "global int n[4]; void f() { n[2] += 1; }", "global int n[4]; void f() { g(n); }",
          "volatile global uint n; void f() { atomic_inc(&n); }",
          "void f() { static global int n; n = 1; }",
          "struct s { int a; } n; void f() { n.a = 1; }",
          "global const int* n; void f() { n = 0; }",
          "#define BUMP(x) ++x\nint n; void f() { BUMP(n); }",
          "#define DECLARE(x) global int x;\nDECLARE(n)"}) {
        EXPECT_TRUE(has_state(text)) << text;
    }
    for (const char* text :
         {"constant int n[2] = {1, 2}; void f() { g(n); }",
          "global int n[2] = {1, 2}; int f() { return n[1] == 2; }",
          "#define C __constant\nC int n[2]; void f() { g(n); }",
          "typedef int n; struct s; enum { a, b };", "int g(int n); static int f(int n) { n = 1; }",
          "kernel void k(global int* y,\n#if A\nint n,\n#endif\nint m) { m = 1; }"}) {
        EXPECT_FALSE(has_state(text)) << text;
    }
}

TEST(Source, HeadersThatIncludeEachOtherAreReadOnceAndSplicedOnce) {
    Folder folder;
    constexpr std::size_t count = 60;
    std::string includes;
    for (std::size_t i = 0; i < count; ++i) {
        const std::string name = "h" + std::to_string(i);
        folder.write(name + ".h",
                     i % 2 == 0 ? fmt::format("#ifndef {0}\n#define {0}\n{1}int f_{0};\n#endif\n",
                                              name, includes)
                                : fmt::format("#pragma once\n{1}int f_{0};\n", name, includes));
        includes += "#include \"" + name + ".h\"\n";
    }
    const work::Source source = work::read_source(folder.write("k.cl", includes), "");
    EXPECT_EQ(source.files.size(), count + 1);
    const std::string spliced = clsched::work::splice(source.files);
    for (std::size_t i = 0; i < count; ++i) {
        const std::string declaration = "int f_h" + std::to_string(i) + ';';
        EXPECT_NE(spliced.find(declaration), std::string::npos);
        EXPECT_EQ(spliced.find(declaration), spliced.rfind(declaration));
    }
}

TEST(Source, AnOptionThatLacksItsValueIsRefused) {
    for (const char* options : {"-I", "-DA=1 -D ", "-D -cl-mad-enable", "-I \"\""}) {
        EXPECT_TRUE(
            throws([&] { return Program("", options); }, errc::invalid_argument, {"with no"}))
            << options;
    }
}

TEST(Source, ALogThatIgnoresLineDirectivesGetsTheUsersLocationsBack) {
    const std::string text = work::line_directive(1, "a.cl") + "one\n" +
                             work::line_directive(7, "b\"?.h") + "seven\neight\n";
    EXPECT_EQ(work::restore_locations("<kernel>:2:5: error\n<kernel>:5:1: note", text, "<kernel>"),
              "a.cl:1:5: error\nb\"?.h:8:1: note");
}

TEST(Source, ALaunchOffsetNeverNeedsThirtyTwoBits) {
    for (const std::uint64_t extent : {(std::uint64_t{1} << 44U) - 1, UINT64_MAX - (1U << 30U)}) {
        work::BoundTask task;
        task.dimensions = 3;
        task.split_axis = 2;
        task.size = task.unpadded = {1, 1, extent};
        for (const std::size_t word : clsched::device::launch_offset(task, extent - 1)) {
            EXPECT_LT(word, std::size_t{1} << 31U);
        }
    }
}

TEST(Conversion, NumbersRoundToTheNearestHalf) {
    work::Parameter half;
    half.type = *work::builtin_type("half");
    const std::vector<std::pair<double, std::uint16_t>> cases{
        {0.0, 0},     {1.0, 0x3C00},     {-2.0, 0xC000},  {65504.0, 0x7BFF},
        {0x1p-24, 1}, {1.0 / 3, 0x3555}, {2047.9, 0x6800}};
    for (const auto& [number, expected] : cases) {
        std::string bytes;
        work::append_value(number, half, bytes);
        std::uint16_t bits = 0;
        std::memcpy(&bits, bytes.data(), sizeof(bits));
        EXPECT_EQ(bits, expected) << number;
    }
}

} // namespace
} // namespace test
