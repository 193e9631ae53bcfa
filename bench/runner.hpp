#pragma once

#include "benchmark.hpp"

namespace bench {

struct Request {
    Setting setting;
    bool json = false;
    /// Parts of "group: method". Empty for every row.
    std::vector<std::string> only;
};

/// Starts a process for each row and prints the results. Returns 1 if any was wrong or failed.
int run_benchmarks(const std::vector<Benchmark>& benchmarks, const Request& request);

/// The other side of that: prints one row as JSON. Row -1 is the calibration.
int measure_row(const Benchmark& benchmark, int row, const Setting& setting);

} // namespace bench
