#pragma once

#include <stdexcept>

namespace clsched::work {

/// Why an argument does not suit its parameter, and the remedy. The caller adds the kernel and the
/// argument.
struct Mismatch : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

} // namespace clsched::work
