#pragma once

// Checks of the pointers, enums and structs that the application passes.

#include "capi/errors.hpp"

#include <clsched/range.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>

namespace clsched::capi {

template <class T>
T* not_null(T* pointer, const char* name) {
    if (pointer == nullptr) {
        refuse(std::string(name) + " is null");
    }
    return pointer;
}

/// Where a call puts its result. That is zero until the call has succeeded.
template <class T>
T& result_at(T* pointer, const char* name) {
    return *not_null(pointer, name) = T{};
}

/// It may be null if it is empty.
template <class T>
std::span<T> span_at(T* first, std::size_t count, const char* name) {
    if (count > PTRDIFF_MAX / sizeof(T)) { // NOLINT(bugprone-sizeof-expression): of handles too.
        refuse("the size of " + std::string(name) + " is " + std::to_string(count) +
               ", which no memory has; was it negative?");
    }
    return {count == 0 ? first : not_null(first, name), count};
}

inline std::span<const std::byte> bytes_at(const void* data, std::size_t bytes, const char* name) {
    return span_at(static_cast<const std::byte*>(data), bytes, name);
}

inline std::string text_or_empty(const char* text) {
    return text == nullptr ? "" : text;
}

/// For an enum whose values run from 0 to `last`.
template <class Enum>
Enum known(Enum value, Enum last, const char* type) {
    if (value > last) {
        refuse(std::to_string(static_cast<int>(value)) + " is not a " + type);
    }
    return value;
}

void check_reserved(std::span<const std::uint64_t> reserved, const char* type);

Range range_of(unsigned dimensions, const std::size_t* size);
Range range_of(const clsched_range* range);

} // namespace clsched::capi
