#pragma once

#include "trace/format.hpp"

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace clsched::report {

/// A slice, a mark, or a state until the next. Times are microseconds.
struct Event {
    trace::Category category = trace::Category::mark;
    bool for_room = false;
    /// Into `Trace::texts`.
    std::uint32_t track = 0;
    std::uint32_t name = 0;
    std::uint32_t label = 0;
    double start = 0;
    double end = 0;
    /// Its start, unless the trace says that its device had it before.
    double assigned = 0;
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    std::uint64_t items = 0;
    std::uint64_t bytes = 0;
};

struct Process {
    std::string name;
    std::vector<Event> events;
};

struct Trace {
    Process host;
    std::vector<Process> devices;
    /// The first is empty.
    std::vector<std::string> texts;
    /// Its scheduler had not ended when the file did.
    bool cut_short = false;
};

/// Throws `std::runtime_error`, saying what is wrong with the file.
Trace read_trace(const std::filesystem::path& path);

} // namespace clsched::report
