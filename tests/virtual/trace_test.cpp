// Each cause of idleness is staged to outweigh all others many times over.

#include "report/summary.hpp"
#include "support/folder.hpp"
#include "virtual/fixture.hpp"

#include <nlohmann/json.hpp>

#include <cstdlib>

namespace test {
namespace {

namespace report = clsched::report;
using clsched::in, clsched::inout, clsched::out, clsched::trace::Category;
using report::Cause;
using namespace std::chrono_literals;

struct Tracing : OnVirtualGpus {
    /// An earlier scheduler takes the time that PoCL needs at a first launch.
    void start_traced(const std::vector<Gpu>& gpus, clsched::Options options = {}) {
        warm_pocl();
        Numbers x(256);
        start({{}}).submit(range(256), advance(1, inout(x)).then(fill(0, out(x)))).wait();
        options.trace = path.string();
        start(gpus, std::move(options));
    }

    report::Analysis finish() {
        scheduler->wait_all();
        scheduler.reset();
        return report::analyse(report::read_trace(path));
    }

    /// Builds aside, whose time depends on the machine.
    testing::AssertionResult mostly(Cause expected, std::size_t device = 0) {
        const report::Analysis analysis = finish();
        const auto& idle = analysis.devices.at(device).idle;
        const auto time_of = [&](Cause cause) {
            return idle.at(static_cast<std::size_t>(cause)).total();
        };
        double sum = analysis.devices[device].computing;
        bool largest = true;
        for (std::size_t i = 0; i < idle.size(); ++i) {
            const auto cause = static_cast<Cause>(i);
            sum += time_of(cause);
            largest &=
                cause == expected || cause == Cause::building || time_of(cause) < time_of(expected);
        }
        const bool adds_up = std::abs(sum - (analysis.run.end - analysis.run.start)) < 1;
        return largest && adds_up ? testing::AssertionSuccess()
                                  : testing::AssertionFailure() << report::summary_of(analysis);
    }

    void submit_parts(Numbers& x, std::size_t parts) {
        const std::size_t length = x.size() / parts;
        for (std::size_t i = 0; i < parts; ++i) {
            scheduler->submit(range(length),
                              advance(1, inout(std::span(x).subspan(i * length, length))));
        }
    }

    Folder folder;
    std::filesystem::path path = folder.write("trace.json", "");
};

TEST_F(Tracing, NoWorkSubmitted) {
    start_traced({{}});
    Numbers x(256);
    submit_parts(x, 1);
    scheduler->wait_all();
    std::this_thread::sleep_for(400ms);
    submit_parts(x, 1);
    EXPECT_TRUE(mostly(Cause::no_work));
}

TEST_F(Tracing, Building) {
    start_traced({{.build_delay = 0.4}});
    Numbers x(256);
    submit_parts(x, 1);
    const report::Analysis analysis = finish();
    EXPECT_EQ(analysis.worst, Cause::building);
    EXPECT_TRUE(
        report::summary_of(analysis).ends_with("call its build while other things start\n"));
}

TEST_F(Tracing, WaitingForAnUpload) {
    start_traced({{.link_bytes_per_second = 4e4}});
    const Numbers table = counting(4096);
    std::uint32_t sum = 0;
    scheduler->submit(range(256), histogram(clsched::whole(table), inout(sum), 1));
    EXPECT_TRUE(mostly(Cause::upload));
}

TEST_F(Tracing, WaitingForADownload) {
    start_traced({{.link_bytes_per_second = 2e6}});
    std::vector<Numbers> outputs(16, Numbers(items / 2));
    for (Numbers& y : outputs) {
        scheduler->submit(range(y.size()), fill(0, out(y)));
    }
    EXPECT_TRUE(mostly(Cause::download));
}

TEST_F(Tracing, WaitingForHostCopiesUnlessTheMemoryIsPinned) {
    // The virtual link and kernel take no time, so on the device's own timeline only copies do.
    const auto copying = [&](auto& x) {
        std::uint32_t sum = 0;
        for (int i = 0; i < 3; ++i) {
            scheduler->submit(range(256), histogram(clsched::whole(x), inout(sum), 1)).wait();
        }
        const report::Trace trace = (scheduler.reset(), report::read_trace(path));
        std::uint64_t bytes = 0;
        for (const report::Event& event : trace.devices[0].events) {
            bytes += event.category == Category::copy ? event.bytes : 0;
        }
        return std::pair(bytes, report::analyse(trace)
                                    .devices[0]
                                    .idle[static_cast<std::size_t>(Cause::host_copies)]
                                    .total());
    };
    start_traced({{}});
    const Numbers ordinary(16U << 20U);
    const auto [bytes, time] = copying(ordinary);
    EXPECT_GE(bytes, 3 * 4 * ordinary.size());
    start_traced({{}});
    const auto pinned = scheduler->pinned<std::uint32_t>(ordinary.size());
    const auto [few_bytes, little_time] = copying(pinned);
    EXPECT_LT(few_bytes, 100U);
    EXPECT_GT(time, little_time);
}

TEST_F(Tracing, WaitingForADependency) {
    start_traced({{}});
    Numbers x(256);
    scheduler->submit(clsched::HostStep{
        [](std::span<std::uint32_t>) { std::this_thread::sleep_for(1500ms); }}(inout(x)));
    submit_parts(x, 1);
    EXPECT_TRUE(mostly(Cause::dependency));
}

TEST_F(Tracing, WaitingForASlowSink) {
    start_traced({{}});
    scheduler->stream(
        [n = 0]() mutable { return n++ < 20 ? std::optional(Numbers(256)) : std::nullopt; },
        [&](Numbers& x) { return scheduler->submit(range(256), advance(1, inout(x))); },
        [](const Numbers&) { std::this_thread::sleep_for(25ms); }, {.window = 2});
    EXPECT_TRUE(mostly(Cause::slow_sink));
}

TEST_F(Tracing, WaitingForMemory) {
    // There is room for one task, which cannot be uploaded while another runs.
    start_traced({{.link_bytes_per_second = 1e7}}, {.memory_limit = 6 * items});
    Numbers x(8 * items);
    submit_parts(x, 8);
    EXPECT_TRUE(mostly(Cause::memory));
}

TEST_F(Tracing, WaitingForEvictions) {
    start_traced({{.link_bytes_per_second = 1e7}}, {.memory_limit = 6 * items});
    const std::array buffers{scheduler->buffer<std::uint32_t>(items),
                             scheduler->buffer<std::uint32_t>(items)};
    for (std::size_t i = 0; i < 8; ++i) {
        scheduler->submit(range(), advance(1, inout(buffers.at(i % 2))));
    }
    EXPECT_TRUE(mostly(Cause::memory));
}

TEST_F(Tracing, TheJobsTail) {
    start_traced({{.items_per_second = items}, {.items_per_second = items}});
    Numbers x(2 * items);
    for (const std::size_t device : {0U, 1U}) {
        scheduler->submit(range(256), advance(1, inout(x)), {.devices = device}).wait();
    }
    // One long task, and nothing for the other device.
    const clsched::Job job = scheduler->submit(range(), advance(1, inout(scheduler->buffer(x))));
    job.wait();
    EXPECT_TRUE(mostly(Cause::tail, job.report().devices[0].chunks));
}

TEST_F(Tracing, TheFileHasEachQueueInOrderOnTheHostsClockWithArrowsAndLabels) {
    start_traced({{.items_per_second = 1e7, .link_bytes_per_second = 1e8},
                  {.items_per_second = 1e7, .link_bytes_per_second = 1e8}});
    const std::string label = "a \"b\" \\ </script>\n\xC3\xA9";
    Numbers x = counting(4 * items);
    const clsched::Job job =
        scheduler->parallel_for(range(x.size()), advance(1, inout(x)), {.label = label + "\xFF"});
    const report::Analysis analysis = finish();
    for (std::size_t device = 0; device < 2; ++device) {
        EXPECT_EQ(analysis.devices[device].items, job.report().devices[device].items);
        EXPECT_GE(analysis.devices[device].up.bytes, job.report().devices[device].bytes_up);
    }
    EXPECT_FALSE(analysis.cut_short);

    std::map<int, std::string> arrows;
    std::map<int, double> last_end;
    for (const nlohmann::json& event : nlohmann::json::parse(std::ifstream(path))) {
        if (event.value("cat", "") == "flow") {
            arrows[event["id"]] += event["ph"].get<std::string>();
        } else if (event["ph"] == "X") {
            const double start = event["ts"];
            EXPECT_GE(start + 1e-4,
                      std::exchange(last_end[event["tid"]], start + event["dur"].get<double>()));
            // A device's own clock is thirty years out.
            EXPECT_LT(start, 240e6);
            EXPECT_TRUE(event["cat"] == "build" ||
                        event["args"]["label"] == label + "\xEF\xBF\xBD");
            EXPECT_GE(start + 1, event["args"].value("assigned", 0.0));
        }
    }
    EXPECT_GE(arrows.size(), total(job, &clsched::DeviceReport::chunks));
    EXPECT_TRUE(
        std::ranges::all_of(arrows, [](const auto& arrow) { return arrow.second == "stf"; }));
}

TEST_F(Tracing, ImpossibleTimestampsAreDroppedAndCountedAndFailuresMarked) {
    start_traced({{.bad_stamps = 5}});
    Numbers x(256);
    for (int i = 0; i < 20; ++i) {
        submit_parts(x, 1);
    }
    scheduler->wait_all();
    vgpu::inject({});
    EXPECT_TRUE(
        fails(scheduler->submit(range(256), advance(1, inout(x))), clsched::errc::device_failed));
    const report::Analysis analysis = finish();
    const auto& marks = analysis.devices[0].marks;
    EXPECT_EQ(marks.at("impossible timestamp").first, 12U);
    EXPECT_EQ(vgpu::statistics(0).bad_stamps, 12U);
    EXPECT_EQ(marks.at("retry").first, 1U);
    EXPECT_NE(marks.at("device lost").second.find("the kernel failed"), std::string::npos);
    EXPECT_EQ(analysis.devices[0].items, 16 * 256U);
}

TEST_F(Tracing, TheFileCanBeReadWhileItsProgramIsStuck) {
    start_traced({{}});
    Numbers x(256);
    submit_parts(x, 1);
    EXPECT_TRUE(eventually([&] {
        const report::Analysis analysis = report::analyse(report::read_trace(path));
        return analysis.cut_short && analysis.devices[0].items == 256;
    }));
}

TEST_F(Tracing, TheEnvironmentNamesAFileForEachSchedulerAndAnUnwritablePathIsAnError) {
    vgpu::configure({{}});
    EXPECT_TRUE(throws([&] { const clsched::Scheduler own({.trace = (path / "t.json").string()}); },
                       clsched::errc::invalid_argument, {"t.json", "Not a directory"}));
    setenv("CLSCHED_TRACE", path.c_str(), 1); // NOLINT(concurrency-mt-unsafe)
    start({{}});
    start({{}, {}});
    unsetenv("CLSCHED_TRACE"); // NOLINT(concurrency-mt-unsafe)
    scheduler.reset();
    EXPECT_EQ(report::read_trace(path).devices.size(), 1U);
    EXPECT_EQ(report::read_trace(path.parent_path() / "trace.2.json").devices.size(), 2U);
}

TEST_F(Tracing, TotalsNeedNoTraceAndNoQueueIsProfiledWithoutOne) {
    start({{}, {}});
    Numbers x = counting(items);
    for (int i = 0; i < 3; ++i) {
        scheduler->submit(range(), advance(1, inout(x)), {.devices = 1});
    }
    scheduler->parallel_for(10, clsched::HostStep{[] {}}());
    scheduler->wait_all();
    vgpu::inject({.device = 0, .times = vgpu::always});
    EXPECT_TRUE(fails(scheduler->submit(range(), advance(1, inout(x)), {.devices = 0}),
                      clsched::errc::device_failed));
    const clsched::Totals totals = scheduler->totals();
    EXPECT_EQ(totals.devices[1].items, 3 * items);
    EXPECT_EQ(totals.devices[1].chunks, 3U);
    EXPECT_EQ(totals.devices[1].bytes_down, 3 * 4 * items);
    EXPECT_GT(totals.devices[1].busy.count(), 0);
    EXPECT_EQ(totals.devices[1].busy, scheduler->totals().devices[1].busy) << "it is idle now";
    EXPECT_TRUE(totals.devices[0].retired && !totals.devices[1].retired);
    EXPECT_GE(totals.devices[0].failures, 1U);
    EXPECT_EQ(totals.host.items, 10U);
    EXPECT_EQ(vgpu::statistics(1).profiling_queues, 0U);
}

} // namespace
} // namespace test
