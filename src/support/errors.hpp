#pragma once

// Errors that can be made when the host has no memory left.

#include <clsched/error.hpp>

#include <exception>
#include <new>

namespace clsched::support {

/// Made when the library is loaded. Copying it allocates nothing.
const Error& host_out_of_memory();

/// An `Error` with the text that `message` returns, or else `host_out_of_memory`.
std::exception_ptr make_error(errc code, const auto& message) {
    try {
        return std::make_exception_ptr(Error(code, message()));
    } catch (const std::bad_alloc&) {
        return std::make_exception_ptr(host_out_of_memory());
    }
}

/// Runs a call of the API, whose shortage of memory the application gets as an `Error`.
decltype(auto) api_call(const auto& call) {
    try {
        return call();
    } catch (const std::bad_alloc&) {
        throw Error(host_out_of_memory());
    }
}

inline errc code_of(const Error& error) {
    return static_cast<errc>(error.code().value());
}

} // namespace clsched::support
