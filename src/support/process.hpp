#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

namespace clsched::support {

struct ProcessOutput {
    std::string output;
    std::string errors;
    bool timed_out = false;
};

/// Whether the time limit also ends what the program has started. A program that is itself run so
/// keeps its children in its own group.
enum class Group : bool { same, own };

/// Runs the program `words[0]` on `input`. There is no exit status, since an application that
/// ignores or handles SIGCHLD would take it. Throws `std::system_error` if it cannot start.
ProcessOutput run_process(std::span<const std::string> words, std::string_view input,
                          std::chrono::seconds limit, Group group);

} // namespace clsched::support
