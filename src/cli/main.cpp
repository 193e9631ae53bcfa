#include "cli/devices_command.hpp"
#include "cli/explain_command.hpp"
#include "report/page.hpp"
#include "report/summary.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <exception>

namespace {

int print_report(const std::filesystem::path& path, const std::filesystem::path& page) {
    namespace report = clsched::report;
    const report::Trace trace = report::read_trace(path);
    if (std::error_code absent; std::filesystem::equivalent(path, page, absent)) {
        throw std::runtime_error("the page would overwrite the trace; give --html another name");
    }
    const report::Analysis analysis = report::analyse(trace);
    fmt::print("{}", report::summary_of(analysis));
    if (!page.empty()) {
        report::write_page(trace, analysis, page);
    }
    return 0;
}

} // namespace

int main(int argc, char** argv) try {
    CLI::App app("Shows how clsched sees this machine and a kernel, and what it did in a run.",
                 "clsched");
    app.set_version_flag("--version", CLSCHED_VERSION);
    app.require_subcommand(1);

    bool json = false;
    std::string filter;
    CLI::App* devices = app.add_subcommand(
        "devices", "List the devices that a scheduler uses, and why it skips others");
    devices->add_option("filter", filter, "A device filter; by default CLSCHED_DEVICES, or all");
    devices->add_flag("--json", json, "Print JSON");

    std::string trace;
    std::string page;
    CLI::App* report =
        app.add_subcommand("report", "Say from a trace what each device did, and why it was idle");
    report->add_option("trace", trace, "A file written through CLSCHED_TRACE or Options::trace")
        ->required();
    report->add_option("--html", page, "Also write a page with a timeline")->type_name("FILE");

    std::string file;
    std::string options;
    std::string kernel;
    CLI::App* explain = app.add_subcommand(
        "explain", "Say where each kernel of a file reads and writes its arrays");
    explain->add_option("file", file, "OpenCL C source")->required();
    explain->add_option("kernel", kernel, "Only this kernel");
    explain->add_option("--options", options, "Its build options, as in --options=\"-D N=4\"");

    CLI11_PARSE(app, argc, argv);
    if (explain->parsed()) {
        clsched::cli::explain_file(file, options, kernel);
        return 0;
    }
    return report->parsed() ? print_report(trace, page) : clsched::cli::list_devices(filter, json);
} catch (const std::exception& error) {
    std::fputs(fmt::format("clsched: {}\n", error.what()).c_str(), stderr);
    return 1;
}
