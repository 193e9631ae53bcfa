#pragma once

// A benchmark is a list of rows. Each row is measured in a process of its own, since drivers and
// peers leave threads spinning.

#include <cstddef>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-redundant-member-init): lets designated initialisers skip members.

namespace bench {

struct Setting {
    /// Small sizes and few runs: it shows that the benchmark works, and nothing else.
    bool quick = false;
    /// What the benchmark's calibration found, the same for all of its rows.
    double calibration = 0;

    template <class T>
    [[nodiscard]] T pick(T full, T small) const {
        return quick ? small : full;
    }
};

struct Measurement {
    /// One for each run, in the row's unit.
    std::vector<double> values{};
    /// The process's CPU time over the runs' wall time.
    std::optional<double> cores{};
    std::string note{};
    /// When the first run ended, by `now()`.
    double first_done_at = 0;
};

/// The row cannot be measured on this machine, which is no error.
struct Unavailable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Row {
    /// Rows of one group do the same work. The first is what the others are compared with.
    std::string group;
    std::string method;
    std::string unit;
    std::function<Measurement(const Setting&)> measure;
    /// Rows that differ only in this are one peer's settings, of which the fastest is shown.
    std::string variant{};
    /// It runs on virtual devices, whatever the rest of its benchmark does.
    bool is_virtual = false;
};

struct Benchmark {
    std::string name;
    std::string title;
    /// "real hardware", "virtual devices" or "simulation".
    std::string ground;
    std::vector<Row> rows{};
    std::function<double(const Setting&)> calibrate{};
};

Benchmark stream_benchmark();
Benchmark small_benchmark();
Benchmark compute_benchmark();
Benchmark memory_bound_benchmark();
Benchmark mixed_benchmark();
Benchmark quiet_benchmark();
Benchmark fft_benchmark();
Benchmark overlap_benchmark();
Benchmark resident_benchmark();
Benchmark regions_benchmark();
Benchmark bare_benchmark();
Benchmark embedding_benchmark();
Benchmark cold_benchmark();
Benchmark balance_benchmark();
Benchmark planner_benchmark();
Benchmark growth_benchmark();
Benchmark everyday_benchmark();
Benchmark scaling_benchmark();
Benchmark intervals_benchmark();

} // namespace bench

// NOLINTEND(readability-redundant-member-init)
