#pragma once

// Which of a program's `#if`s a driver's preprocessor may decide otherwise than the analyser's.

#include "work/outline.hpp"

#include <map>
#include <set>

namespace clsched::work {

/// It refers to the outline.
struct Conditions {
    explicit Conditions(const Outline& outline);

    /// A stretch of one of the files.
    struct Stretch {
        std::size_t file = 0;
        std::string_view text;
    };

    /// Names that are tested for being defined, and that some drivers may define.
    std::set<std::string_view> drivers_names;
    /// Conditions that take a value from the driver, by their text, and where each one stands.
    std::map<std::string, std::vector<Stretch>> open;
    /// Tested names that look like the application's. Each build confirms that its driver has none.
    std::set<std::string_view> own_names;
    /// Conditionals that only enable extensions or raise errors, and so change no kernel.
    std::vector<Stretch> idle;
    /// Words in the code whose value, if they are macros, is the compiler's own.
    std::set<std::string_view> reserved;
};

} // namespace clsched::work
