#include "report/summary.hpp"

#include <fmt/core.h>

#include <numeric>

namespace clsched::report {
namespace {

std::string show_time(double microseconds) {
    return microseconds >= 1e6 ? fmt::format("{:.2f} s", microseconds / 1e6)
                               : fmt::format("{:.2f} ms", microseconds / 1e3);
}

std::string show_transfers(const Transfers& transfers) {
    const auto bytes = static_cast<double>(transfers.bytes);
    if (transfers.bytes == 0) {
        return "none";
    }
    // No link is this fast: the device uses the host's memory where it is.
    const double rate = bytes / transfers.time / 1e3;
    return fmt::format("{:.2f} MiB{}", bytes / (1 << 20),
                       rate < 1000 ? fmt::format(" at {:.3g} GB/s", rate) : ", in place");
}

/// A trace's text must not steer the terminal.
std::string printable(std::string text) {
    std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
    return text;
}

std::string describe(const DeviceAnalysis& device, double run, double items) {
    std::string text = printable(device.name) + '\n';
    const auto line = [&](std::string_view name, const std::string& value) {
        text += fmt::format("  {:<28}{}\n", name, value);
    };
    const auto part_of_run = [&](double time) {
        return fmt::format("{:5.1f}%  {}", 100 * time / run, show_time(time));
    };
    line("share of the work",
         fmt::format("{:5.1f}%  {} items", 100 * static_cast<double>(device.items) / items,
                     device.items));
    line("running kernels", part_of_run(device.computing));
    line("idle", part_of_run(std::max(run - device.computing, 0.0)));
    std::vector<std::size_t> causes(cause_texts.size());
    std::iota(causes.begin(), causes.end(), 0U);
    std::ranges::sort(causes, std::greater{},
                      [&](std::size_t cause) { return device.idle.at(cause).total(); });
    for (const std::size_t cause : causes) {
        if (device.idle.at(cause).total() >= 0.0005 * run) {
            line("  " + std::string(cause_texts.at(cause).name),
                 part_of_run(device.idle.at(cause).total()));
        }
    }
    line("uploads", show_transfers(device.up));
    line("downloads", show_transfers(device.down));
    if (device.overlap) {
        line("transfers under a kernel", fmt::format("{:5.1f}%", 100 * *device.overlap));
    }
    for (const auto& [name, seen] : device.marks) {
        const std::string note =
            name == trace::bad_stamp_mark ? "those commands are left out" : printable(seen.second);
        line(printable(name), fmt::format("{}{}{}", seen.first, note.empty() ? "" : ": ", note));
    }
    return text + '\n';
}

} // namespace

std::string summary_of(const Analysis& analysis) {
    const double run = analysis.run.end - analysis.run.start;
    std::string text =
        analysis.cut_short ? "The trace was cut short; this is the part that was written.\n" : "";
    text +=
        analysis.lacks_events ? "Some events are missing, because the disk did not keep up.\n" : "";
    if (run == 0) {
        return text + "The trace has no work in it.\n";
    }
    text += fmt::format("{} from the first submission to the end of the work\n\n", show_time(run));
    auto items = static_cast<double>(analysis.host_items);
    for (const DeviceAnalysis& device : analysis.devices) {
        items += static_cast<double>(device.items);
    }
    items = std::max(items, 1.0);
    for (const DeviceAnalysis& device : analysis.devices) {
        text += describe(device, run, items);
    }
    if (analysis.host_items > 0) {
        text += fmt::format("host threads\n  {:<28}{:5.1f}%  {} items\n\n", "share of the work",
                            100 * static_cast<double>(analysis.host_items) / items,
                            analysis.host_items);
    }
    // With the devices busy, it has cost nothing.
    if (analysis.worst && !analysis.fallback.empty()) {
        text += fmt::format("Advice: {}\n", printable(analysis.fallback));
    }
    const std::string_view otherwise =
        analysis.devices.empty()
            ? "the host did all the work: install an OpenCL driver"
            : "the kernels limit this run: only quicker kernels or more devices will help much";
    return text + fmt::format("Advice: {}\n",
                              analysis.worst
                                  ? cause_texts.at(static_cast<std::size_t>(*analysis.worst)).advice
                                  : otherwise);
}

} // namespace clsched::report
