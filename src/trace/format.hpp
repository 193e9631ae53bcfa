#pragma once

// The words of a trace file, which its writer and its reader share. docs/tracing.md describes it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace clsched::trace {

inline constexpr int format_version = 1;

/// An event's `cat`.
enum class Category : std::uint8_t {
    upload,
    kernel,
    download,
    copy,
    build,
    memory,
    step,
    source,
    sink,
    window,
    state,
    mark,
};

inline constexpr std::array<std::string_view, 12> category_names{
    "upload", "kernel", "download", "copy",   "build", "memory",
    "step",   "source", "sink",     "window", "state", "mark"};

constexpr std::string_view name_of(Category category) {
    return category_names.at(static_cast<std::size_t>(category));
}

/// Why the scheduler is giving a device no more work than it has.
enum class State : std::uint8_t { no_work, building, dependency, tail, declined, full, retired };

inline constexpr std::array<std::string_view, 7> state_names{
    "no work", "building", "dependency", "tail", "declined", "full", "retired"};

// The names of marks.
inline constexpr std::string_view retry_mark = "retry";
inline constexpr std::string_view lost_mark = "device lost";
inline constexpr std::string_view rejoined_mark = "device rejoined";
inline constexpr std::string_view bad_stamp_mark = "impossible timestamp";
inline constexpr std::string_view overflow_mark = "events dropped";
inline constexpr std::string_view fallback_mark = "fallback";

} // namespace clsched::trace
