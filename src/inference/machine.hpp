#pragma once

#include "work/binding.hpp"

#include <string>
#include <vector>

namespace clsched::inference {

/// What inference needs to know of a scheduler.
struct Machine {
    work::CommonLimits limits;
    std::size_t devices = 0;
    /// `Options::check` is to judge declarations as they are.
    bool checks = false;
    /// Each device's list.
    std::vector<std::string> extensions{}; // NOLINT(readability-redundant-member-init)
    bool has_narrow_pointers = false;
};

} // namespace clsched::inference
