#pragma once

// Whether one argument suits one parameter. A mismatch throws `Mismatch`.

#include "work/signature.hpp"

#include <stdexcept>
#include <string>

namespace clsched::work {

/// The problem and its remedy. The caller adds the kernel and the argument.
struct Mismatch : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

/// Appends a number or a struct to `values`, as the bytes of the parameter's type.
void append_value(const detail::Argument& argument, const Parameter& parameter,
                  std::string& values);

void check_array(const detail::ArrayArgument& array, const Parameter& parameter);
void check_local(const detail::LocalArgument& local, const Parameter& parameter);

} // namespace clsched::work
