#include "runner.hpp"

#include "peers/opencl.hpp"
#include "timing.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

/// Marks the line that carries the result, since peers print things of their own.
constexpr std::string_view result_mark = "result ";

Json ask_child(const Benchmark& benchmark, int row, const Setting& setting) {
    // Nothing in the command comes from the user but a name that has been checked.
    const std::string command =
        fmt::format("/proc/{}/exe {} --row={} --calibration={}{}", getpid(), benchmark.name, row,
                    setting.calibration, setting.quick ? " --quick" : "");
    // Only there: the loader that has layers may not be the one that knows the real GPU.
    const bool is_virtual = benchmark.ground == "virtual devices" ||
                            (row >= 0 && benchmark.rows[static_cast<std::size_t>(row)].is_virtual);
    const std::string loader = is_virtual ? "LD_PRELOAD='" LAYERED_LOADER "' " : "";
    // NOLINTNEXTLINE(bugprone-command-processor, cert-env33-c)
    std::FILE* pipe = popen((loader + command).c_str(), "r");
    std::string output;
    for (int c = 0; pipe != nullptr && (c = std::fgetc(pipe)) != EOF;) {
        output += static_cast<char>(c);
    }
    const std::size_t mark = output.rfind(result_mark);
    if (pipe == nullptr || pclose(pipe) != 0 || mark == std::string::npos) {
        return {{"error", "its process failed"}};
    }
    return Json::parse(output.substr(mark + result_mark.size(),
                                     output.find('\n', mark) - mark - result_mark.size()));
}

Json summarise(const Row& row, const Json& answer) {
    Json result{{"group", row.group}, {"method", row.method}, {"unit", row.unit}};
    result.update(answer);
    if (answer.contains("values")) {
        auto values = answer["values"].get<std::vector<double>>();
        std::ranges::sort(values);
        result.erase("values");
        result["runs"] = values.size();
        result["median"] = median(values);
        result["lower_quartile"] = values[values.size() / 4];
        result["upper_quartile"] = values[values.size() - 1 - (values.size() / 4)];
        if (!row.variant.empty()) {
            result["note"] =
                row.variant +
                (result.value("note", "").empty() ? "" : ", " + result["note"].get<std::string>());
        }
    }
    return result;
}

void add_row(Json& rows, Json result) {
    const auto same = [&](const Json& other, const char* key) { return other[key] == result[key]; };
    const auto first = std::ranges::find_if(
        rows.get_ref<Json::array_t&>(), [&](const Json& other) { return same(other, "group"); });
    const Json& reference = first == rows.get_ref<Json::array_t&>().end() ? result : *first;
    if (result.contains("median") && reference.value("median", 0.0) > 0 &&
        same(reference, "unit")) {
        result["ratio"] = result["median"].get<double>() / reference["median"].get<double>();
    }
    if (rows.empty() || !same(rows.back(), "group") || !same(rows.back(), "method")) {
        rows.push_back(std::move(result));
    } else if (result.contains("median") &&
               result["median"] < rows.back().value("median", HUGE_VAL)) {
        rows.back() = std::move(result);
    }
}

void print_row(const Json& rows, std::size_t position) {
    const Json& row = rows[position];
    if (position == 0 || rows[position - 1]["group"] != row["group"]) {
        fmt::print("\n  {:<46} {:>14} {:>19} {:>7} {:>8}\n", row.value("group", ""), "median",
                   "quartiles", "ratio", "host CPU");
    }
    fmt::print("    {:<44} ", row.value("method", ""));
    if (row.contains("median")) {
        fmt::print("{:>14} {:>19} {:>7} {:>8}  {}\n",
                   fmt::format("{:.4g} {}", row.value("median", 0.0), row.value("unit", "")),
                   fmt::format("{:.4g} to {:.4g}", row.value("lower_quartile", 0.0),
                               row.value("upper_quartile", 0.0)),
                   row.contains("ratio") ? fmt::format("{:.3f}", row.value("ratio", 0.0)) : "",
                   row.contains("cores") ? fmt::format("{:.1f}%", 100 * row.value("cores", 0.0))
                                         : "",
                   row.value("note", ""));
    } else {
        fmt::print("{}\n", row.contains("error") ? "FAILED: " + row.value("error", "")
                                                 : row.value("unavailable", ""));
    }
    std::fflush(stdout);
}

/// On a terminal, one line that each call replaces.
void show_progress(const std::string& text) {
    if (isatty(STDERR_FILENO) != 0) {
        fmt::print(stderr, "\r\033[K{:.78}", text);
    }
}

std::string name_of(const Row& row) {
    return row.group + ": " + row.method;
}

Json run_benchmark(const Benchmark& benchmark, const Request& request) {
    Setting setting = request.setting;
    const Json calibration = ask_child(benchmark, -1, setting);
    if (calibration.contains("error")) {
        throw std::runtime_error(benchmark.name + ": " + calibration.value("error", ""));
    }
    setting.calibration = calibration["calibration"];
    const std::string measured_on =
        calibration.value("measured_on", "") + (setting.quick ? "; quick, so not a result" : "");
    if (!request.json) {
        fmt::print("{}: {}\n{}\n", benchmark.name, benchmark.title, measured_on);
        std::fflush(stdout);
    }
    Json rows = Json::array();
    for (std::size_t i = 0; i < benchmark.rows.size(); ++i) {
        const std::string name = name_of(benchmark.rows[i]);
        const auto is_in_name = [&](const std::string& text) {
            return name.find(text) != std::string::npos;
        };
        if (!request.only.empty() && std::ranges::none_of(request.only, is_in_name)) {
            continue;
        }
        show_progress(fmt::format("[{}/{}] {}", i + 1, benchmark.rows.size(), name));
        add_row(rows,
                summarise(benchmark.rows[i], ask_child(benchmark, static_cast<int>(i), setting)));
        show_progress("");
        // Of a peer's settings only the fastest is shown, after the last.
        if (!request.json &&
            (i + 1 == benchmark.rows.size() || name_of(benchmark.rows[i + 1]) != name)) {
            print_row(rows, rows.size() - 1);
        }
    }
    return {{"name", benchmark.name},
            {"title", benchmark.title},
            {"measured_on", measured_on},
            {"calibration", setting.calibration},
            {"rows", rows}};
}

} // namespace

int run_benchmarks(const std::vector<Benchmark>& benchmarks, const Request& request) {
    Json results = Json::array();
    bool failed = false;
    for (const Benchmark& benchmark : benchmarks) {
        results.push_back(run_benchmark(benchmark, request));
        for (const Json& row : results.back()["rows"]) {
            failed |= row.contains("error");
        }
        if (!request.json) {
            fmt::print("\n");
        }
    }
    if (request.json) {
        fmt::print("{}\n", Json{{"benchmarks", results}}.dump(2));
    }
    return failed ? 1 : 0;
}

int measure_row(const Benchmark& benchmark, int row, const Setting& setting) {
    Json answer;
    try {
        if (row < 0) {
            answer["measured_on"] =
                benchmark.ground +
                (benchmark.ground == "real hardware" ? ": " + describe_machine() : "");
            answer["calibration"] = benchmark.calibrate ? benchmark.calibrate(setting) : 0;
        } else {
            const Measurement measurement =
                benchmark.rows.at(static_cast<std::size_t>(row)).measure(setting);
            answer = {{"values", measurement.values}, {"note", measurement.note}};
            if (measurement.cores) {
                answer["cores"] = *measurement.cores;
            }
        }
    } catch (const Unavailable& why) {
        answer = {{"unavailable", why.what()}};
    } catch (const std::exception& error) {
        answer = {{"error", error.what()}};
    }
    fmt::print("\n{}{}\n", result_mark,
               answer.dump(-1, ' ', false, Json::error_handler_t::replace));
    return 0;
}

} // namespace bench
