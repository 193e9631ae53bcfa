#pragma once

#include "work/outline.hpp"

namespace clsched::work {

/// What a program's text rules out. Each answer errs on the side of caution, and the defaults
/// rule out nothing. None depends on a comment or on what a variable is called.
struct Survey {
    /// No kernel can tell what size its work-groups are.
    bool ignores_groups = false;
    /// No kernel declares `local` memory.
    bool lacks_local_memory = false;
    /// No kernel has an attribute that drivers leave out of `CL_KERNEL_ATTRIBUTES`.
    bool lacks_hidden_attributes = false;
    /// The most that a kernel may assume about a buffer's address.
    std::size_t alignment = 128;
};

Survey survey(const Outline& outline);

} // namespace clsched::work
