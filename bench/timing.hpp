#pragma once

#include "benchmark.hpp"

#include <functional>

namespace bench {

double now();
double median(std::vector<double> values);
double seconds_of(const std::function<void()>& run);

/// Times `runs` runs after `warm_ups` that are not counted. `check` follows every run, off the
/// clock: it throws if the output is wrong, and clears it so that the next run must write it again.
/// Seconds are multiplied by `scale`.
Measurement repeat(int warm_ups, int runs, double scale, const std::function<void()>& run,
                   const std::function<void()>& check);

void require(bool right, const char* what);

} // namespace bench
