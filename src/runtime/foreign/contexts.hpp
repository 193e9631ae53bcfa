#pragma once

#include "runtime/configuration.hpp"

#include <fmt/core.h>

namespace clsched::runtime {

/// Has the configuration's devices use the contexts that they are in. Throws `Error`.
void adopt_contexts(const std::vector<ContextHandle>& contexts, Configuration& configuration);

/// Throws `Error` unless it is one of `Options::contexts`. `what` is the object that belongs to it.
void require_adopted(cl_context context, const Configuration& configuration, const char* what);

/// Returns `ask(handle)`, and throws an `Error` if the handle is null or the driver refuses it.
auto ask_about(auto* handle, const char* what, const auto& ask) {
    try {
        if (handle != nullptr) {
            return ask(handle);
        }
    } catch (const device::DriverError& error) {
        throw Error(error.out_of_memory() ? errc::out_of_memory : errc::invalid_argument,
                    fmt::format("the driver does not accept {}: {}", what, error.what()));
    }
    throw Error(errc::invalid_argument, fmt::format("{} is a null handle", what));
}

} // namespace clsched::runtime
