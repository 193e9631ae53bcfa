#include "devices/fixture.hpp"
#include "support/folder.hpp"

namespace test {
namespace {

using namespace clsched;

struct Programs : OnDevices {
    std::uint32_t value_of(const Program& source, const JobOptions& options = {}) {
        std::uint32_t value = 0;
        scheduler.submit(1, source.kernel("k")(out(value)), options).wait();
        return value;
    }

    Folder folder;
};

TEST_F(Programs, ALogKeepsTheUsersFileNamesAndLines) {
    folder.write("good.h", "#define A 1\n#define B 2\n");
    folder.write("bad.h", "\n\nint broken(void) { return mystery; }\n");
    const auto file = folder.write("main.cl", "#if 0\n#include \"good.h\"\n#endif\n"
                                              "#include \"bad.h\"\n"
                                              "kernel void k(global uint* y) { *y = enigma; }\n");
    everywhere([&](const JobOptions& options) {
        EXPECT_TRUE(throws([&] { value_of(Program::from_file(file), options); }, errc::build_failed,
                           {"bad.h:3:", "mystery", "main.cl:5:", "enigma"}));
    });
    EXPECT_TRUE(throws([&] { value_of(Program{"\n\nkernel void k(global uint* y) { oops }"}); },
                       errc::build_failed, {"<source>:3:"}));
}

TEST_F(Programs, IncludesAreFoundBesideTheFileHoweverItWasSaved) {
    folder.write("lib/inner.h", "#pragma once\r\nuint inner(void) { return 40; }");
    folder.write("lib/outer.h", "\xEF\xBB\xBF#ifndef OUTER\n#define OUTER\n#include "
                                "\"inner.h\"\n#include \"outer.h\"\n#endif\n");
    const auto file =
        folder.write("main.cl", "\xEF\xBB\xBF#include \"lib/outer.h\" /* opens\r\n */\r\n"
                                "/*\r\n#include \"absent.h\"\r\n*/ #include <lib/inner.h>\r\n"
                                "kernel void k(global uint* y) { *y = inner() + N; } // end");
    everywhere([&](const JobOptions& options) {
        EXPECT_EQ(value_of(Program::from_file(file, "-D N=2\r\n"), options), 42U);
    });
}

TEST_F(Programs, AChangedIncludeGivesANewProgram) {
    const auto file =
        folder.write("main.cl", "#include \"n.h\"\nkernel void k(global uint* y) { *y = N; }");
    folder.write("n.h", "#define N 1");
    const Program first = Program::from_file(file);
    folder.write("n.h", "#define N 2");
    EXPECT_EQ(value_of(Program::from_file(file)), 2U);
    EXPECT_EQ(value_of(first), 1U);
}

TEST_F(Programs, TheUsersOptionsAndMacrosDoNotDisturbTheGeneratedCode) {
    const Program strict{
        "typedef uint word;\nkernel void k(global word* y) { *y = first + d + at + n; }",
        "-Werror -cl-std=CL1.2 -Dfirst=1 -Dd=2 -Dat=3 -Dn=4 -DT=5 -Dbyte=6"};
    everywhere([&](const JobOptions& options) { EXPECT_EQ(value_of(strict, options), 10U); });
    EXPECT_TRUE(
        throws([&] { value_of(Program{"kernel void k(global uint* y) {}", "-no-such-option"}); },
               errc::build_failed));
}

TEST_F(Programs, AKernelMayHaveNoParameters) {
    const Program bare{"kernel void a(void) {}\nkernel void b() {}\n"
                       "kernel void k(global uint* y) { *y = 3; }"};
    everywhere([&](const JobOptions& options) {
        scheduler.submit(1, bare.kernel("a")().then(bare.kernel("b")()), options).wait();
        EXPECT_EQ(value_of(bare, options), 3U);
    });
}

TEST_F(Programs, AKernelWithLocalVariablesMayBeDeclaredFirst) {
    const Program declared{R"(
        struct cell { uint value; };
        kernel void k(global struct cell* cell);
        kernel void k(global struct cell* cell) {
            local uint shared;
            shared = 7;
            barrier(CLK_LOCAL_MEM_FENCE);
            cell[get_global_id(0)].value = shared;
        })"};
    Scheduler tight({.memory_limit = 64 * 1024});
    Numbers cells(1U << 16U);
    tight.parallel_for(Range{cells.size()}.local(1), declared.kernel("k")(out(cells))).wait();
    EXPECT_EQ(cells, Numbers(cells.size(), 7));
}

TEST_F(Programs, ValidSourceAddsNoMessageOfTheCompilers) {
    // A text that no cache has seen, so that the compiler really runs.
    const std::string source = "// " + folder.write("unique", "").string() + R"(
        typedef struct { float3 at; int id; } Body;
        #define KERNEL(name) kernel void name(global uint* y) { y[get_global_id(0)] = 1; }
        KERNEL(written)
        kernel void bodies(global Body* bodies, Body one, local float4* tile) { bodies[0] = one; }
        kernel void k(global uint* y) { *y = get_num_groups(0) + get_group_id(0); })";
    testing::internal::CaptureStderr();
    everywhere(
        [&](const JobOptions& options) { EXPECT_EQ(value_of(Program{source}, options), 1U); });
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

} // namespace
} // namespace test
