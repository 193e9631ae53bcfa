#include "timing.hpp"

#include "support/clock.hpp"

#include <algorithm>
#include <ctime>

namespace bench {
namespace {

double cpu_seconds() {
    timespec time{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) * 1e-9);
}

} // namespace

double now() {
    return clsched::support::now();
}

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

double seconds_of(const std::function<void()>& run) {
    const double start = now();
    run();
    return now() - start;
}

Measurement repeat(int warm_ups, int runs, double scale, const std::function<void()>& run,
                   const std::function<void()>& check) {
    Measurement measurement;
    double wall = 0;
    double cpu = 0;
    for (int i = -warm_ups; i < runs; ++i) {
        const double cpu_before = cpu_seconds();
        const double seconds = seconds_of(run);
        if (i == -warm_ups) {
            measurement.first_done_at = now();
        }
        if (i >= 0) {
            cpu += cpu_seconds() - cpu_before;
            wall += seconds;
            measurement.values.push_back(seconds * scale);
        }
        check();
    }
    measurement.cores = cpu / wall;
    return measurement;
}

void require(bool right, const char* what) {
    if (!right) {
        throw std::runtime_error(std::string("wrong result: ") + what);
    }
}

} // namespace bench
