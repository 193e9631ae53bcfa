#include "benchmark.hpp"
#include "runner.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <algorithm>

int main(int argc, char** argv) try {
    using namespace bench;
    const std::vector<Benchmark> all{
        everyday_benchmark(),     stream_benchmark(),   small_benchmark(),    compute_benchmark(),
        memory_bound_benchmark(), mixed_benchmark(),    quiet_benchmark(),    fft_benchmark(),
        overlap_benchmark(),      resident_benchmark(), cold_benchmark(),     balance_benchmark(),
        planner_benchmark(),      scaling_benchmark(),  growth_benchmark(),   intervals_benchmark(),
        regions_benchmark(),      bare_benchmark(),     embedding_benchmark()};
    std::vector<std::string> known;
    std::string list = "Benchmarks:";
    for (const Benchmark& benchmark : all) {
        known.push_back(benchmark.name);
        list += fmt::format("\n  {:14}{}", benchmark.name, benchmark.title);
    }

    CLI::App app("Measures clsched beside its peers, and checks every result.", "clsched-bench");
    app.footer(list);
    std::vector<std::string> names;
    Request request;
    std::optional<int> row;
    app.add_option("name", names, "The benchmarks to run; all by default")
        ->check(CLI::IsMember(known).description(""));
    app.add_flag("--json", request.json, "Print JSON");
    app.add_flag("--quick", request.setting.quick, "Only show that the benchmarks work");
    app.add_option("--only", request.only, "Measure only the rows whose names hold this text")
        ->allow_extra_args(false);
    // How it runs itself for one row.
    app.add_option("--row", row)->group("");
    app.add_option("--calibration", request.setting.calibration)->group("");
    CLI11_PARSE(app, argc, argv);

    std::vector<Benchmark> chosen;
    for (const std::string& name : names.empty() ? known : names) {
        chosen.push_back(*std::ranges::find(all, name, &Benchmark::name));
    }
    return row ? measure_row(chosen.front(), *row, request.setting)
               : run_benchmarks(chosen, request);
} catch (const std::exception& error) {
    std::fputs(fmt::format("clsched-bench: {}\n", error.what()).c_str(), stderr);
    return 1;
}
