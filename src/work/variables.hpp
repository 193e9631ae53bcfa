#pragma once

#include "work/outline.hpp"

namespace clsched::work {

/// A variable that outlives a launch. Each build of a program, on each device, has its own.
struct Variable {
    std::string_view name;
    Place place;
};

/// The program-scope and `static` variables that the code may write to, in any branch.
std::vector<Variable> writable_variables(const Outline& outline);

} // namespace clsched::work
