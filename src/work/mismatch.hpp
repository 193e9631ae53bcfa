#pragma once

#include <stdexcept>
#include <string>

namespace clsched::detail {
struct Objection;
} // namespace clsched::detail

namespace clsched::work {

/// Why an argument does not suit its parameter, and the remedy. The caller adds the kernel and the
/// argument.
struct Mismatch : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

} // namespace clsched::work

/// A mismatch that the analysis of a kernel has shown. Binding reports it after its own checks,
/// since an array of the wrong type also seems to have the wrong size.
struct clsched::detail::Objection {
    std::size_t argument = 0;
    std::string text;
};
