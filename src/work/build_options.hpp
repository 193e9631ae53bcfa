#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clsched::work {

/// What a program's build options say about its source.
struct BuildOptions {
    /// Throws `Error` for a `-I` or `-D` that lacks its value, on which drivers crash.
    BuildOptions(std::string_view options, std::string_view program);

    /// Of `-I`, in order.
    std::vector<std::string> folders;
    /// A `#define` line for each `-D`.
    std::string definitions;
    bool warnings_are_errors = false;
    /// Every option but the folders, each as one word.
    std::vector<std::string> others;
};

} // namespace clsched::work
