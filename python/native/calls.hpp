#pragma once

// Calls from the library's threads into Python, and exceptions on their way back.

#include "references.hpp"

#include <stdexcept>
#include <string_view>

namespace clsched::python {

/// A Python exception. Unlike nanobind's, it can be read and destroyed without the GIL.
struct Raised : std::runtime_error {
    explicit Raised(const nb::python_error& error);

    Reference exception;
};

/// Runs `code` with the GIL.
template <class Code>
auto in_python(Code code) {
    const nb::gil_scoped_acquire locked;
    release_dropped();
    // A stream's source may come back after the interpreter has ended.
    Parking parking;
    try {
        if constexpr (std::is_void_v<decltype(code())>) {
            code();
            parking.passed = true;
        } else {
            auto result = code();
            parking.passed = true;
            return result;
        }
    } catch (const nb::python_error& error) {
        parking.passed = true;
        throw Raised(error);
    } catch (const std::exception&) {
        parking.passed = true;
        throw;
    }
}

/// Drivers' logs and files' names need not be UTF-8.
nb::str to_text(std::string_view bytes);

void translate_exceptions();

} // namespace clsched::python
