#pragma once

// A task that mixes host steps with a device's steps runs as phases, one after another, with its
// data passing through the host's memory between them. So does one whose later step needs a merged
// array, or other chunks' results.

#include <clsched/task.hpp>

#include <boost/container/small_vector.hpp>

#include <functional>
#include <span>

namespace clsched::work {

using Steps = std::span<const detail::Step>;

/// A place in a task.
struct ArgumentIndex {
    std::size_t step = 0;
    std::size_t argument = 0;
};

/// Calls `visit(array, where)` for each array argument, in order.
void for_each_array(Steps steps, auto visit) {
    for (std::size_t step = 0; step < steps.size(); ++step) {
        for (std::size_t i = 0; i < steps[step].arguments.size(); ++i) {
            if (const auto* array = std::get_if<detail::ArrayArgument>(&steps[step].arguments[i])) {
                visit(*array, ArgumentIndex{step, i});
            }
        }
    }
}

struct Phase {
    enum class Place : std::uint8_t { host, device, either };

    Steps steps;
    Place place = Place::device;
    /// The library added it, so it counts in no report.
    bool silent = false;
};

using Phases = boost::container::small_vector<Phase, 1>;

/// Also rewrites the task where a phase needs what an earlier one left. The result refers to it.
/// Throws `Error` if the host has no memory for that.
/// `checks` says that `Options::check` will read its arrays on the host.
Phases divide(Task& task, bool checks);

/// A host step that has these arrays for arguments and runs `code`, if there is any.
detail::Step host_access_step(std::vector<detail::Argument> arrays, std::function<void()> code);
/// Such a step's code is the library's, and only copies its array.
bool is_host_access(const detail::Step& step);

/// A step that only needs this part of an adopted Buffer, on the device of its buffer object. It is
/// a silent phase of its own.
detail::Step homecoming_step(const detail::ArrayArgument& array);
bool is_homecoming(const detail::Step& step);

} // namespace clsched::work
