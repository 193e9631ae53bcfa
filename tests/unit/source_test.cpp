#include "device/prelude.hpp"
#include "support/common.hpp"
#include "support/folder.hpp"
#include "work/conversion.hpp"
#include "work/source_file.hpp"

#include <cstring>

namespace test {
namespace {

using clsched::errc;
using clsched::Program;
namespace work = clsched::work;

TEST(Source, ABomAndCarriageReturnsChangeNothing) {
    Folder folder;
    const std::string clean = work::read_source(folder.write("k.cl", "a\\\nb\n"), "").text;
    EXPECT_EQ(work::read_source(folder.write("k.cl", "\xEF\xBB\xBF"
                                                     "a\\\r\nb"),
                                "")
                  .text,
              clean);
    EXPECT_EQ(work::read_source(folder.write("k.cl", "a\\\rb\r"), "").text, clean);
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

TEST(Source, WhatAKernelCannotDoIsOnlyAssumedWhenItsTextShowsIt) {
    const auto survey = [](const char* text, const char* options = "") {
        return work::make_source(text, options, "");
    };
    EXPECT_TRUE(survey("x[get_global_id(0)] = 1; // no local, no barrier").ignores_groups);
    EXPECT_FALSE(survey("x[get_group_id(0)] = 1;").ignores_groups);
    EXPECT_FALSE(survey("x[ID(0)] = 1;", "-DID=get_local_id").ignores_groups);
    EXPECT_FALSE(survey("#include \"other.h\"").lacks_local_memory);
    EXPECT_FALSE(survey("#define ID(a) get_##a##_id").ignores_groups);
    EXPECT_EQ(survey("float4 a;").alignment, 16U);
    EXPECT_EQ(survey("*(global double4*)p").alignment, 128U);
}

TEST(Source, ALogThatIgnoresLineDirectivesGetsTheUsersLocationsBack) {
    const std::string text = work::line_directive(1, "a.cl") + "one\n" +
                             work::line_directive(7, "b\"?.h") + "seven\neight\n";
    EXPECT_EQ(work::restore_locations("<kernel>:2:5: error\n<kernel>:5:1: note", text, "<kernel>"),
              "a.cl:1:5: error\nb\"?.h:8:1: note");
}

TEST(Source, ALaunchOffsetNeverNeedsThirtyTwoBits) {
    for (const std::uint64_t extent : {(std::uint64_t{1} << 44U) - 1, UINT64_MAX - (1U << 30U)}) {
        work::Work work;
        work.dimensions = 3;
        work.size = work.unpadded = {1, 1, extent};
        for (const std::size_t word : clsched::device::launch_offset(work, extent - 1)) {
            EXPECT_LT(word, std::size_t{1} << 31U);
        }
    }
}

TEST(Conversion, NumbersRoundToTheNearestHalf) {
    work::Parameter half;
    half.type = {work::Category::real, 2, 2};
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
