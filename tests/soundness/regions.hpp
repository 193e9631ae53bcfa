#pragma once

// Holds the declaration that an array ends up with against what really happens to it.

#include "recording.hpp"
#include "region/access_map.hpp"

#include <clsched/detail/argument.hpp>

#include <span>
#include <stdexcept>

namespace soundness {

/// Something that the inference has said is not true.
struct Escape : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// One array of a job, as binding would find it.
struct Verdict {
    const clsched::detail::ArrayArgument& array;
    std::size_t parameter = 0;
    clsched::region::Slicing slicing;
    unsigned axis = 0;
    bool is_split = false;
    /// Otherwise it is the caller's word that an `out` array needs no upload.
    bool vouches_for_out = true;

    /// Throws `Escape`.
    void check(const Call& call, std::span<const Event> events) const;
    /// The outcomes that it counts as.
    [[nodiscard]] std::vector<std::string> outcomes() const;
    [[nodiscard]] std::string describe() const;
};

} // namespace soundness
