#pragma once

// Converts single numbers between the host's types and a device's.

#include <clsched/detail/element.hpp>

#include <cstddef>
#include <cstdint>
#include <variant>

namespace clsched::work {

/// Only a `long double` is held as one. On x86 that type goes through the x87 registers, whose next
/// load gives NaN if any library has left the thread in MMX mode.
using Number = std::variant<std::int64_t, std::uint64_t, double, long double>;

/// Of the type of `field`, from `bytes`, which need not be aligned.
Number load_number(const detail::Field& field, const void* bytes);

/// A real is rounded to the nearest, as in C. Throws `Mismatch` if the number is out of the type's
/// range, or is a fraction and the type an integer.
void store_number(const Number& number, const detail::Field& field, void* bytes);

} // namespace clsched::work
