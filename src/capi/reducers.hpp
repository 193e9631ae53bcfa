#pragma once

// The C API's types of numbers, and the operations that combine them.

#include <clsched/clsched.h>
#include <clsched/detail/argument.hpp>

#include <span>

namespace clsched::capi {

detail::Element element_for(clsched_type type);

std::shared_ptr<detail::Reducer> standard_reducer(clsched_type type, clsched_operation operation);
std::shared_ptr<detail::Reducer> callback_reducer(std::span<const std::byte> identity,
                                                  clsched_reduce_function function, void* user);

} // namespace clsched::capi
