#pragma once

#include "work/outline.hpp"

#include <optional>

namespace clsched::work {

/// A variable that outlives a launch. Each build of a program, on each device, has its own.
struct Variable {
    std::string name;
    /// Nothing if it may be in a file that only the driver reads.
    std::optional<Place> place;
    /// Only the lack of braces around it says so, and a macro or an including file may have those.
    bool may_be_local = false;
};

/// The program-scope and `static` variables that the code may write to, in any branch.
std::vector<Variable> writable_variables(const Outline& outline);

} // namespace clsched::work
