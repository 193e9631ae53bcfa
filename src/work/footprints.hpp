#pragma once

// What a call does to its data, as far as the call alone tells, before any kernel is built.

#include "region/access_map.hpp"
#include "work/data_object.hpp"
#include "work/phases.hpp"

#include <clsched/range.hpp>

namespace clsched::work {

inline bool writes(detail::Mode mode) {
    return mode != detail::Mode::in && mode != detail::Mode::whole;
}

inline Range range_of(const detail::Step& step, const Range& of_job) {
    return step.range ? *step.range : of_job;
}

/// Whether part of an `out` array may be meant to keep its old contents.
bool may_keep_a_tail(const detail::ArrayArgument& array, const Range& range);

/// Adds one more mention of an array to what is known of it. Only the first step that names an
/// array can need its old contents: a later one sees what that step has left.
void add_mention(region::AccessMap& access, detail::Mode mode, bool keeps_a_tail,
                 bool in_first_step);

/// The footprints that order a job among the others.
region::Footprints footprints_of(const Range& range, Steps steps);

} // namespace clsched::work
