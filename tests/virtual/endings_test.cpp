// What a program does while its scheduler ends, or in a way that its process might not survive.

#include "support/folder.hpp"
#include "virtual/fixture.hpp"

#include <future>

#include <fcntl.h>
#include <sstream>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace test {
namespace {

using namespace clsched;
using namespace std::chrono_literals;

struct Endings : OnVirtualGpus {
    Numbers x = Numbers(64, 7);
};

TEST_F(Endings, WorkThatComesWhileTheBuffersGoHomeIsRefused) {
    Buffer<std::uint32_t> kept;
    Scheduler* ending = nullptr;
    std::vector<testing::AssertionResult> refusals;
    const auto on_event = [&](const DeviceEvent&) {
        const auto refused = [&](auto call) {
            refusals.push_back(throws(call, errc::invalid_argument, {"being destroyed"}));
        };
        refused([&] { ending->submit(64, fill(42, out(kept))); });
        refused([&] { static_cast<void>(ending->buffer(x)); });
        refused([&] {
            ending->stream([] { return std::optional<int>(); }, [](int) { return Job(); },
                           [](int) {});
        });
    };
    ending = &start({{}, {}}, {.on_device_event = on_event});
    kept = ending->buffer(x);
    const auto lost = ending->buffer(x);
    ending->submit(64, fill(1, out(lost)), {.devices = 0}).wait();
    vgpu::inject({.stage = Stage::download});
    scheduler.reset();
    EXPECT_GE(refusals.size(), 3U);
    for (const testing::AssertionResult& refusal : refusals) {
        EXPECT_TRUE(refusal);
    }
    EXPECT_EQ(kept.read(), x);
}

TEST_F(Endings, AnotherThreadMayUseABufferThroughout) {
    const auto buffer = start({{}}).buffer(x);
    scheduler->submit(64, fill(0, out(buffer))).wait();
    std::atomic<bool> gone = false;
    const std::jthread user([&] {
        for (std::uint32_t value = 0; !gone; ++value) {
            buffer.view(0, 1).write(Numbers{value});
            ASSERT_TRUE(follows(buffer.read(), [&](std::size_t i) { return i == 0 ? value : i; }));
            std::this_thread::sleep_for(50us);
        }
    });
    scheduler.reset();
    gone = true;
}

TEST_F(Endings, AStreamOrAStepMayHoldTheLastOwnerOfItsScheduler) {
    vgpu::configure({{}});
    for (const bool by_stream : {true, false}) {
        std::promise<void> go;
        auto last = std::make_shared<Scheduler>();
        const auto wait = [gate = go.get_future().share()] { gate.wait(); };
        std::promise<void> handled;
        const Job job = by_stream ? last->stream([&] { return wait(), std::optional<int>(); },
                                                 [last](int) { return Job(); }, [](int) {})
                                  : last->submit(HostStep{[&, own = last]() mutable {
                                        wait();
                                        own = nullptr;
                                    }}());
        job.on_done([&](const Job&) { handled.set_value(); });
        last = nullptr;
        go.set_value();
        handled.get_future().wait();
        EXPECT_EQ(job.status(), JobStatus::done);
    }
}

TEST_F(Endings, AStepMayReleaseAPinThatALaterJobWasToUse) {
    Scheduler& own = start({{}});
    Numbers large = counting(1U << 18U);
    Pin pin = own.pin(large);
    own.parallel_for(range(large.size()), advance(1, inout(large)));
    own.submit(HostStep{[&](auto) { pin = {}; }}(inout(large)));
    own.parallel_for(range(large.size()), advance(1, inout(large))).wait();
    EXPECT_TRUE(follows(large, [](std::size_t i) { return advanced(advanced(i)); }));
}

TEST_F(Endings, AChildOfForkGetsErrorsWhereItWouldWaitForEver) {
    Scheduler& own = start_built({{}});
    const auto buffer = own.buffer(x);
    vgpu::inject({.trouble = Trouble::hang});
    const Job job = own.submit(64, advance(1, inout(buffer)));
    ASSERT_TRUE(eventually([] { return vgpu::statistics(0).faults == 1; }));
    const pid_t child = fork();
    if (child == 0) {
        const auto refused = [](auto call) {
            return throws(call, errc::invalid_argument, {"fork"}) ? 0 : 1;
        };
        int mistakes = refused([&] { job.wait(); }) + refused([&] { job.wait_for(1h); }) +
                       refused([&] { own.wait_all(); }) +
                       refused([&] { static_cast<void>(buffer.read()); }) +
                       refused([&] { own.submit(64, fill(0, out(x))); });
        mistakes +=
            throws([] { const Scheduler gpus({.devices = "gpu"}); }, errc::no_device, {"fork"}) ? 0
                                                                                                : 1;
        scheduler.reset();
        _exit(mistakes);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    vgpu::wake();
    EXPECT_EQ(buffer.read(), Numbers(64, advanced(7)));
}

TEST_F(Endings, ATraceEndsWithoutItsProgramIfItsReaderLeavesOrStalls) {
    Folder folder;
    const std::string pipe = folder.write("pipe", "").string();
    for (const bool leaves : {true, false}) {
        unlink(pipe.c_str());
        ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
        const int reader =
            open(pipe.c_str(), O_RDONLY | O_NONBLOCK); // NOLINT(cppcoreguidelines-pro-type-vararg)
        Scheduler& own = start({{}}, {.trace = pipe});
        if (leaves) {
            close(reader);
        }
        Numbers y(64);
        std::uint32_t expected = 0;
        // Far more than a pipe holds.
        for (int i = 0; i < 500; ++i, expected = advanced(expected)) {
            own.submit(64, advance(1, inout(y)));
        }
        scheduler.reset();
        EXPECT_EQ(y, Numbers(64, expected));
        if (!leaves) {
            close(reader);
        }
    }
}

TEST_F(Endings, ATraceThatIsBeingWrittenIsLeftToItsWriter) {
    Folder folder;
    const std::filesystem::path path = folder.write("run.json", std::string(100'000, 'x'));
    start({{}}, {.trace = path.string()}).submit(64, fill(0, out(x)), {.label = "first"}).wait();
    Scheduler({.trace = path.string()}).submit(64, fill(0, out(x)), {.label = "second"}).wait();
    scheduler.reset();
    const auto text_of = [](const std::filesystem::path& file) {
        std::ostringstream text;
        text << std::ifstream(file).rdbuf();
        return text.str();
    };
    const std::string first = text_of(path);
    const std::string second =
        text_of(path.parent_path() / ("run." + std::to_string(getpid()) + ".json"));
    EXPECT_TRUE(first.find("\"first\"") != std::string::npos &&
                first.find("second") == std::string::npos);
    EXPECT_TRUE(first.ends_with("]\n") && second.ends_with("]\n"));
    EXPECT_NE(second.find("\"second\""), std::string::npos);
}

TEST_F(Endings, QueuedReductionsStartFromTheirIdentityWhateverItsSize) {
    // Its size divides no piece that is staged.
    using Triple = std::array<std::uint32_t, 3>;
    Scheduler& own = start({{}});
    std::vector<Triple> totals(500'000, Triple{1, 2, 3});
    const auto subtract_identity = [](const Triple& total, const Triple& part) {
        return Triple{total[0] + part[0] - 10, total[1] + part[1] - 20, total[2] + part[2] - 30};
    };
    own.submit(64, histogram(in(x), reduction(totals, subtract_identity, {10, 20, 30}), 1)).wait();
    EXPECT_EQ(totals.front(), (Triple{65, 2, 3}));
    EXPECT_EQ(std::ranges::count(totals, Triple{1, 2, 3}), totals.size() - 1);
}

} // namespace
} // namespace test
