// Compares kernel files as a driver builds them with the same through clsched, on every device.
// For each device and file it prints: the verdict, the kernels, those that cannot take slices, and
// the file. It fails if anything differs.

#include "device/driver/discovery.hpp"
#include "sources/comparisons.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

namespace {

struct Request {
    std::vector<std::string> files;
    std::string options;
    bool run = false;
    bool strict = false;
    bool every_variant = false;
};

/// What a case says of itself in its opening comments: `// refused: REASON`, `// unsliced: WHY`,
/// and `// optional: WHY` if some drivers cannot build it.
void hold_to_its_word(const test::SourceFile& file, bool builds, test::Findings& findings) {
    const std::string refusal = file.setting("refused");
    if (!builds && file.setting("optional").empty()) {
        findings.differences.emplace_back("the driver does not build it");
    }
    if (builds && (refusal.empty() ? !findings.refusal.empty()
                                   : findings.refusal.find(refusal) == std::string::npos)) {
        findings.differences.push_back("the refusal should be '" + refusal + "'");
    }
    if (findings.unsliced > 0 && file.setting("unsliced").empty()) {
        findings.differences.emplace_back("a kernel cannot take slices");
    }
}

bool agrees(const Request& request, const clsched::device::DeviceProperties& device,
            const std::string& path) {
    const test::SourceFile file(path, request.options);
    const test::PlainBuild plain(device, file);
    test::Findings findings;
    test::compare_builds(device, file, plain, request.every_variant, findings);
    if (request.run && plain.builds && findings.refusal.empty()) {
        test::compare_results(device, file, plain, findings);
        if (findings.launched == 0) {
            findings.differences.emplace_back("it has no kernel to launch");
        }
    }
    if (request.strict) {
        hold_to_its_word(file, plain.builds, findings);
    }
    const char* verdict = plain.builds ? "same" : "neither";
    verdict = findings.refusal.empty() ? verdict : "refused";
    verdict = findings.differences.empty() ? verdict : "DIFFERS";
    fmt::print("{:8} {:3} {:3} {}\n", verdict, findings.kernels, findings.unsliced, path);
    if (!findings.refusal.empty()) {
        fmt::print("    {}\n", findings.refusal);
    }
    for (const std::string& difference : findings.differences) {
        fmt::print("    {}\n", difference);
    }
    // So that a compiler which aborts on the next file leaves this much behind.
    static_cast<void>(std::fflush(stdout));
    return findings.differences.empty();
}

} // namespace

int main(int argc, char** argv) try {
    CLI::App app;
    Request request;
    app.add_option("files", request.files)->required()->check(CLI::ExistingFile);
    app.add_option("--options", request.options, "Build options for every file");
    app.add_flag("--run", request.run, "Compare results too");
    app.add_flag("--strict", request.strict,
                 "Each file must build and take slices, or say why not");
    app.add_flag("--every-variant", request.every_variant, "Also build for long and offset ranges");
    CLI11_PARSE(app, argc, argv);

    const clsched::device::Inventory inventory = clsched::device::discover();
    bool all_agree = !inventory.devices.empty();
    for (const clsched::device::Skipped& skipped : inventory.skipped) {
        fmt::print("# skipped {}: {}\n", skipped.name, skipped.reason);
    }
    for (const clsched::device::DeviceProperties& device : inventory.devices) {
        fmt::print("# {}, driver {}\n", device.info.name, device.driver_version);
        for (const std::string& path : request.files) {
            all_agree &= agrees(request, device, path);
        }
    }
    return all_agree ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
