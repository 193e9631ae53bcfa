#pragma once

#include <clsched/error.hpp>

#include <concepts>
#include <cstdint>
#include <string>

namespace clsched::detail {

/// The library's key to the private parts of the public types.
struct Access;

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(std::uint64_t);

/// Accepts any integer type without letting -1 turn into 2^64 - 1.
template <Integer T>
std::uint64_t count(T value, int least, const char* what) {
    if (value < static_cast<T>(least)) {
        throw Error(errc::invalid_argument, std::string(what) + " must be at least " +
                                                std::to_string(least) + ", but is " +
                                                std::to_string(value));
    }
    return static_cast<std::uint64_t>(+value);
}

} // namespace clsched::detail
