#pragma once

// Whether one argument suits one parameter. A mismatch throws `Mismatch`.

#include "work/mismatch.hpp"
#include "work/signature.hpp"

#include <string>

namespace clsched::work {

/// Appends a number or a struct to `values`, as the bytes of the parameter's type.
void append_value(const detail::Argument& argument, const Parameter& parameter,
                  std::string& values);

/// `items` are those of the range.
void check_array(const detail::ArrayArgument& array, const Parameter& parameter,
                 std::uint64_t items);
void check_sampler(const Sampler& sampler, const Parameter& parameter);
void check_local(const detail::LocalArgument& local, const Parameter& parameter);

} // namespace clsched::work
