#pragma once

#include "work/outline.hpp"

#include <map>

namespace clsched::work {

/// What one kernel's text, with all that it may call, leaves possible. The defaults leave all.
struct KernelSurvey {
    /// How many of the range's dimensions it asks about, from the first on.
    unsigned dimensions = 3;
    /// It may write through a pointer of another type than its parameter's.
    bool casts_pointers = true;
    /// Its atomics may touch any array. If not, there is an entry here for each parameter, unless
    /// it has no atomics at all.
    bool has_other_atomics = true;
    std::vector<bool> atomic_parameters;
    bool has_volatile = true;
    struct Parameter {
        /// The kernel cannot write through it.
        bool is_read_only = false;
        /// Its type is a built-in one, and so no struct.
        bool has_numbers = false;
    };
    /// Empty if their list is unclear.
    std::vector<Parameter> parameters;

    [[nodiscard]] bool may_use_atomics_on(std::size_t argument, std::size_t arguments) const {
        return has_other_atomics ||
               (!atomic_parameters.empty() &&
                (atomic_parameters.size() != arguments || atomic_parameters[argument]));
    }
};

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

    /// The kernels whose definitions were found, and what holds for any other.
    std::map<std::string, KernelSurvey, std::less<>> kernels;
    KernelSurvey any_kernel;

    [[nodiscard]] const KernelSurvey& of_kernel(std::string_view name) const {
        const auto found = kernels.find(name);
        return found == kernels.end() ? any_kernel : found->second;
    }
};

Survey survey(const Outline& outline);
/// Sets `kernels` and `any_kernel`.
void survey_kernels(const Outline& outline, Survey& found);

} // namespace clsched::work
