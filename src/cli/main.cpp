#include "cli/devices_command.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <exception>

int main(int argc, char** argv) try {
    CLI::App app("Shows how clsched sees this machine.", "clsched");
    app.set_version_flag("--version", CLSCHED_VERSION);
    app.require_subcommand(1);

    bool json = false;
    std::string filter;
    CLI::App* devices = app.add_subcommand(
        "devices", "List the devices that a scheduler uses, and why it skips others");
    devices->add_option("filter", filter, "A device filter; by default CLSCHED_DEVICES, or all");
    devices->add_flag("--json", json, "Print JSON");

    CLI11_PARSE(app, argc, argv);
    return clsched::cli::list_devices(filter, json);
} catch (const std::exception& error) {
    std::fputs(fmt::format("clsched: {}\n", error.what()).c_str(), stderr);
    return 1;
}
