// An analyser that is missing or fails, its cache, and sources that it must not vouch for.

#include "report/analysis.hpp"
#include "report/summary.hpp"
#include "support/bare_checks.hpp"
#include "support/environment.hpp"
#include "support/folder.hpp"
#include "virtual/fixture.hpp"

#include <fstream>

namespace test {
namespace {

using namespace clsched;
namespace fs = std::filesystem;

struct Analyser : OnVirtualGpus {
    /// Runs a stencil in a new scheduler, checks its result, and returns its report's note.
    std::string note_of_a_job(const Options& options = {}) {
        const Numbers x = counting(items);
        Numbers y(items);
        const Job job =
            waited(start({steady, steady}, options).parallel_for(items, blend(items, x, y)));
        EXPECT_TRUE(follows(y, [&](std::size_t i) { return blended(x, i); }));
        return job.report().note;
    }

    fs::path as_program(const std::string& script) {
        const fs::path path = folder.write("analyser", "#!/bin/sh\n" + script + '\n');
        fs::permissions(path, fs::perms::owner_all);
        return path;
    }

    std::string note_with(const std::string& script) {
        const Variable analyser("CLSCHED_ANALYSER", as_program(script));
        return note_of_a_job();
    }

    std::string explained(const std::string& before, const std::string& index,
                          const std::string& options = "") {
        Numbers x(2 * items);
        Numbers y(items);
        const Program own{before + "\nkernel void k(global const uint* x, global uint* y) {" +
                              "y[get_global_id(0)] = x[get_global_id(0) + " + index + "]; }",
                          options};
        return (scheduler ? *scheduler : start({{}, {}})).explain(items, own.kernel("k")(x, y));
    }

    [[nodiscard]] std::vector<fs::path> cached() const {
        return {fs::directory_iterator(cache), fs::directory_iterator()};
    }

    Folder folder;
    fs::path cache = folder.write("readme", "").parent_path() / "cache";
    Variable cache_variable{"CLSCHED_CACHE", cache};
};

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

TEST_F(Analyser, EveryClangOnTheMachineFindsTheSame) {
    const Variable uncached("CLSCHED_CACHE", "");
    const fs::path own = fs::read_symlink("/proc/self/exe").replace_filename("clsched-analyser");
    int versions = 0;
    for (int version = 15; version < 40; ++version) {
        if (const std::string clang = "/usr/bin/clang-" + std::to_string(version);
            fs::exists(clang)) {
            SCOPED_TRACE(clang);
            const Variable analyser(
                "CLSCHED_ANALYSER",
                as_program("exec '" + own.string() + "' --clang " + clang + R"( "$@")"));
            check_declarations(start({{}, {}}));
            ++versions;
        }
    }
    if (versions == 0) {
        GTEST_SKIP() << "no Clang has Debian's name";
    }
}

TEST_F(Analyser, WithoutItBareArraysAreStillRight) {
    const WithoutAnalyser off;
    check_bare_calls(start({steady, steady}), false);
    Numbers x = counting(items);
    Numbers y(items);
    const std::string text = scheduler->explain(items, affine(1, x, y));
    EXPECT_HAS(text, "argument 2: whole(x); the kernel has no analysis: CLSCHED_ANALYSER turns");
    EXPECT_HAS(text, "argument 3: shared(x)");
    const Job declared = waited(scheduler->parallel_for(items, affine(1, in(x), out(y))));
    EXPECT_EQ(total(declared, &DeviceReport::bytes_up), 4 * items);
}

TEST_F(Analyser, WithoutItNoConstPointerIsTrustedBlindly) {
    const WithoutAnalyser off;
    Scheduler& own = start({steady, steady});
    const Program sly{R"(
        #define ADDRESS(element) &element
        #define TABLE constant
        #define I get_global_id(0)
        kernel void copied(global const uint* x) { global uint* y = x; y[I] = I; }
        kernel void addressed(global const uint* x) { *(global uint*)&(x[I]) = I; }
        kernel void hidden(global const uint* x) { *(global uint*)ADDRESS(x[I]) = I; }
        kernel void tabled(TABLE uint* table, global uint* y) { y[I] = I + table[0]; })",
                      "-w"};
    for (const char* name : {"copied", "addressed", "hidden"}) {
        Numbers x(items);
        own.parallel_for(items, sly.kernel(name)(x)).wait();
        EXPECT_EQ(x, counting(items)) << name;
    }
    Numbers table{0};
    Numbers y(items);
    own.parallel_for(items, sly.kernel("tabled")(table, y)).wait();
    EXPECT_EQ(y, counting(items));
}

TEST_F(Analyser, OneThatFailsCostsOnlySpeedAndTheReportSaysSo) {
    EXPECT_HAS(note_with("kill -SEGV $$"), "it crashed");
    EXPECT_HAS(note_with("echo 'it needs Clang' >&2"), "it needs Clang");
    EXPECT_HAS(note_with("echo 'blend [['; echo clsched-summary 0"), "another version");
    EXPECT_HAS(note_with("sleep 600"), "ran past its limit");
    const Variable missing("CLSCHED_ANALYSER", cache / "none");
    EXPECT_HAS(note_of_a_job(), "does not start");
    EXPECT_FALSE(fs::exists(cache));
}

TEST_F(Analyser, AFallbackThatLeftDevicesIdleIsInTheTracesAdvice) {
    const fs::path trace = folder.write("trace.json", "");
    Numbers x(1);
    Numbers y(51);
    start({steady, steady}, {.trace = trace})
        .parallel_for(items, Program{kernels::bare}.kernel("ticketed")(50, x, y));
    scheduler.reset();
    EXPECT_HAS(report::summary_of(report::analyse(report::read_trace(trace))),
               "Advice: kernel 'ticketed' runs unsplit, because of argument 3");
}

TEST_F(Analyser, ACachedResultServesWithoutItUnlessItIsDamaged) {
    EXPECT_EQ(note_of_a_job(), "");
    ASSERT_EQ(cached().size(), 1);
    const fs::path file = cached().front();
    EXPECT_EQ(note_with("exit 1"), "");
    const std::uintmax_t size = fs::file_size(file);
    for (const std::uintmax_t length : {std::uintmax_t{0}, std::uintmax_t{10}, size - 1, size}) {
        fs::resize_file(file, length);
        std::fstream(file, std::ios::in | std::ios::out).seekp(static_cast<int>(length / 2)) << '~';
        EXPECT_HAS(note_with("exit 1"), "no analysis");
        EXPECT_EQ(note_of_a_job(), "");
        EXPECT_EQ(fs::file_size(file), size);
    }
}

TEST_F(Analyser, ACacheThatCannotBeWrittenIsNoObstacle) {
    const Variable under_a_file("CLSCHED_CACHE", folder.write("file", "") / "cache");
    EXPECT_EQ(note_of_a_job(), "");
}

TEST_F(Analyser, ManyMayFillOneCacheAtOnce) {
    start({{}, {}});
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
        threads.emplace_back([&] {
            Numbers x(items);
            EXPECT_HAS(Scheduler().explain(items, advance(1, x)), "inout(x).stride(1)");
        });
    }
    threads.clear();
    EXPECT_EQ(cached().size(), 1);
    EXPECT_EQ(note_with("exit 1"), "");
}

TEST_F(Analyser, ItsResultsDependOnOptionsAndHeaders) {
    EXPECT_HAS(explained("", "FAR", "-D FAR=3"), ".shift(3)");
    EXPECT_HAS(explained("", "FAR", "-D FAR=4"), ".shift(4)");
    for (const std::string far : {"5", "6"}) {
        const fs::path header = folder.write("far.h", "\xEF\xBB\xBF#define FAR " + far + "\r\n");
        EXPECT_HAS(explained("#include <" + header.string() + '>', "FAR"), ".shift(" + far + ')');
    }
}

TEST_F(Analyser, ItTakesEveryBranchThatADriverMight) {
    const auto choosing = [&](const std::string& condition) {
        return explained("#define NEW (__OPENCL_C_VERSION__ >= 200)\n#if " + condition +
                             "\n#define FAR 2\n#else\n#define FAR 0\n#endif",
                         "FAR");
    };
    for (const char* open : {"defined(cl_amd_media_ops)", "defined __x86_64__", "NEW",
                             "!defined(__SPIR__)", "__clang_major__ > 3", "defined(max)"}) {
        EXPECT_HAS(choosing(open), "in(x).stride(1).halo(0, 2)\n") << open;
    }
    EXPECT_HAS(choosing("defined(TUNED)"), "in(x).stride(1)\n");
    EXPECT_HAS(choosing("defined(__OPENCL_VERSION__)"), "in(x).stride(1).shift(2)\n");
    EXPECT_HAS(explained("#ifndef __AMDGCN__\n#error AMD only\n#define A\n#endif", "0"),
               ".stride(1)");
    EXPECT_HAS(choosing("defined _A + defined _B + defined _C + defined _D + defined _E"),
               "5 of its conditions depend on the driver");
    EXPECT_HAS(explained("", "__OPENCL_C_VERSION__"), "no analysis");
    EXPECT_HAS(explained("", "__clang_major__"), "no analysis");
    EXPECT_HAS(explained("", "0", "-include more.h"), "does not know the option '-include'");
}

} // namespace
} // namespace test
