#pragma once

#include "report/intervals.hpp"
#include "report/reader.hpp"

#include <array>
#include <optional>

namespace clsched::report {

enum class Cause : std::uint8_t {
    no_work,
    building,
    upload,
    host_copies,
    dependency,
    slow_sink,
    memory,
    tail,
    download,
    launch,
    declined,
    retired,
};

struct CauseText {
    std::string_view name;
    std::string_view advice;
};

inline constexpr std::array<CauseText, 12> cause_texts{{
    {"no work submitted",
     "the devices wait for the program: submit more before waiting, or use a stream"},
    {"building", "builds limit this run: make the Scheduler early, and call its build while other "
                 "things start"},
    {"waiting for an upload", "uploads limit this run: keep the data on the devices in a Buffer, "
                              "or chain kernels with then"},
    {"waiting for host copies", "host copies limit this run: use pinned_vector"},
    {"waiting for a dependency",
     "dependencies limit this run: give independent jobs separate "
     "memory, keep what they share in a Buffer, or have them follow fewer events"},
    {"waiting for a slow sink",
     "a stream's sink limits this run: make it quicker, or move its work to a host step"},
    {"waiting for memory",
     "device memory limits this run: raise memory_limit, or work on less data at a time"},
    {"the job's tail", "the ends of jobs limit this run: use parallel_for or smaller tasks, and "
                       "submit the next job before waiting"},
    {"waiting for a download",
     "downloads limit this run: keep the results on the devices in a Buffer, or reduce them there"},
    {"launching", "the cost of each launch limits this run: make tasks larger"},
    {"left to faster devices", "a device is passed over, since the others finish its pieces "
                               "sooner: use parallel_for or smaller tasks"},
    {"out of service", "a device was out of service: see the reasons above"},
}};

struct Transfers {
    std::uint64_t bytes = 0;
    /// Microseconds, like all times here.
    double time = 0;
};

struct DeviceAnalysis {
    std::string name;
    std::uint64_t items = 0;
    double computing = 0;
    Transfers up;
    Transfers down;
    /// The part of the time spent transferring in which a kernel was running too.
    std::optional<double> overlap;
    /// When no kernel was running, by `Cause`.
    std::array<Times, cause_texts.size()> idle;
    /// How often each mark occurs, and the text of its last.
    std::map<std::string, std::pair<std::size_t, std::string>> marks;
};

struct Analysis {
    /// From the first submission to the end of the last work.
    Interval run;
    std::vector<DeviceAnalysis> devices;
    std::uint64_t host_items = 0;
    bool lacks_events = false;
    bool cut_short = false;
    /// Nothing if the devices were busy enough.
    std::optional<Cause> worst;
    /// Why the latest job that could not be cut into slices could not. Empty if all could.
    std::string fallback;
};

Analysis analyse(const Trace& trace);

} // namespace clsched::report
