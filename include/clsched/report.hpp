#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace clsched {

/// One device's part in a job. Only chunks whose results were kept are counted, so `items` adds
/// up to the job's range.
struct DeviceReport {
    std::string name;
    /// Work-items finished here, padding aside.
    std::uint64_t items = 0;
    std::uint64_t chunks = 0;
    /// How often the device failed while it held a chunk of this job.
    std::uint64_t failures = 0;
    /// Data handed to the device and taken back, whether or not that took a copy.
    std::uint64_t bytes_up = 0;
    std::uint64_t bytes_down = 0;
    /// Why the device could not run the job, or stopped: a build log, a limit, a failure.
    std::string note;
};

struct Report {
    /// One entry for each of `Scheduler::devices()`, in the same order.
    std::vector<DeviceReport> devices;
    /// Host steps and twins.
    DeviceReport host;
    /// Why its bare arrays kept it from being split, or had to be merged. Empty if they did not.
    std::string note{}; // NOLINT(readability-redundant-member-init)
};

/// What has become of `Scheduler::build` on one device.
struct BuildReport {
    std::string name;
    bool built = false;
    /// The compiler's errors or warnings, or why the device is out of service.
    std::string log;
};

/// What a device has done since its scheduler was made. The counts are those of `DeviceReport`.
struct DeviceTotals {
    std::string name;
    std::uint64_t items = 0;
    std::uint64_t chunks = 0;
    /// How often it has failed.
    std::uint64_t failures = 0;
    std::uint64_t bytes_up = 0;
    std::uint64_t bytes_down = 0;
    /// How long it has had work, be that a transfer or a kernel. The host's is summed over threads.
    std::chrono::duration<double> busy{0};
    /// It is out of service now.
    bool retired = false;
};

struct Totals {
    /// One entry for each of `Scheduler::devices()`, in the same order.
    std::vector<DeviceTotals> devices;
    DeviceTotals host;
};

} // namespace clsched
