#pragma once

// The C API with ownership and exceptions. OpenCL-CLHPP is not used here: its inline functions
// change with the includer's macros, and an application that includes it without exceptions would
// win at link time and silence the library's errors.

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace clsched::device {

/// Such as "CL_OUT_OF_RESOURCES (-5)".
std::string error_name(cl_int code);

/// It allocates nothing, since it may be reporting that there is no memory.
struct DriverError : std::exception {
    DriverError(const char* call, cl_int error_code);

    [[nodiscard]] const char* what() const noexcept override { return message_.data(); }

    [[nodiscard]] bool out_of_memory() const {
        return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    }

    cl_int code;

private:
    std::array<char, 128> message_{};
};

inline void check(cl_int code, const char* call) {
    if (code != CL_SUCCESS) {
        throw DriverError(call, code);
    }
}

struct Release {
    void operator()(cl_context object) const { clReleaseContext(object); }
    void operator()(cl_command_queue object) const { clReleaseCommandQueue(object); }
    void operator()(cl_mem object) const { clReleaseMemObject(object); }
    void operator()(cl_program object) const { clReleaseProgram(object); }
    void operator()(cl_kernel object) const { clReleaseKernel(object); }
    void operator()(cl_event object) const { clReleaseEvent(object); }
    void operator()(cl_sampler object) const { clReleaseSampler(object); }
};

template <class T>
using Owned = std::unique_ptr<std::remove_pointer_t<T>, Release>;

// These take one more reference to an object of the application's.
inline Owned<cl_context> retain(cl_context object) {
    check(clRetainContext(object), "clRetainContext");
    return Owned<cl_context>(object);
}
inline Owned<cl_mem> retain(cl_mem object) {
    check(clRetainMemObject(object), "clRetainMemObject");
    return Owned<cl_mem>(object);
}
inline Owned<cl_event> retain(cl_event object) {
    check(clRetainEvent(object), "clRetainEvent");
    return Owned<cl_event>(object);
}

/// Calls a clCreate function, whose last parameter takes the error code.
template <class Function, class... Arguments>
auto create(const char* call, Function function, Arguments... arguments) {
    cl_int code = CL_SUCCESS;
    auto* object = function(arguments..., &code);
    check(code, call);
    return Owned<decltype(object)>(object);
}

/// Calls a clEnqueue function, whose last three parameters are a wait list and an event.
template <class Function, class... Arguments>
Owned<cl_event> enqueue(const char* call, Function function, cl_event after,
                        Arguments... arguments) {
    cl_event event = nullptr;
    check(function(arguments..., after != nullptr ? 1U : 0U, after != nullptr ? &after : nullptr,
                   &event),
          call);
    return Owned<cl_event>(event);
}

/// Calls a clGet...Info function.
template <class T, class Function, class... Arguments>
T query(const char* call, Function function, Arguments... arguments) {
    T value{};
    if constexpr (std::is_same_v<T, std::string>) {
        std::size_t size = 0;
        check(function(arguments..., 0, nullptr, &size), call);
        value.resize(size + 1);
        check(function(arguments..., value.size(), value.data(), nullptr), call);
        value.resize(value.find('\0'));
        // Some drivers pad their names.
        value.erase(value.find_last_not_of(" \n") + 1);
        value.erase(0, value.find_first_not_of(" \n"));
    } else {
        check(function(arguments..., sizeof(T), static_cast<void*>(&value), nullptr), call);
    }
    return value;
}

} // namespace clsched::device

/// A function's name and the function, for `create`, `enqueue` and `query`.
#define CLSCHED_CALL(function) #function, function
