#pragma once

// What the C API's opaque pointers point to.

#include "capi/checks.hpp"
#include "capi/steps.hpp"

#include <clsched/clsched.hpp>

#include <cstring>
#include <stop_token>

namespace clsched::capi {

/// The first word of each handle. A caller without C's types, such as ctypes, can mix them up.
enum class Kind : std::uint64_t {
    buffer = 0x636c'7363'6865'6401,
    job,
    pin,
    program,
    scheduler,
    scratch,
    stop,
    task,
};

template <Kind K, class Value>
struct Opaque {
    static constexpr Kind own_kind = K;

    explicit Opaque(auto&&... arguments)
        requires std::constructible_from<Value, decltype(arguments)...>
        : value(std::forward<decltype(arguments)>(arguments)...) {}

    Kind kind = K;
    Value value;
};

template <class Handle>
auto& value_of(Handle* handle, const char* name) {
    std::uint64_t kind = 0;
    std::memcpy(&kind, static_cast<const void*>(not_null(handle, name)), sizeof(kind));
    if (kind != static_cast<std::uint64_t>(Handle::own_kind)) {
        refuse(std::string(name) + " is not a handle of the kind that belongs there");
    }
    return handle->value;
}

template <class Handle>
clsched_result release(const char* call, Handle* handle) {
    return guarded(call, [&] {
        if (handle != nullptr) {
            value_of(handle, "the argument");
            delete handle;
        }
    });
}

} // namespace clsched::capi

#define CLSCHED_HANDLE(name, ...)                                                                  \
    struct clsched_##name : clsched::capi::Opaque<clsched::capi::Kind::name, __VA_ARGS__> {        \
        using Opaque::Opaque;                                                                      \
    }

CLSCHED_HANDLE(buffer, clsched::Buffer<std::byte>);
CLSCHED_HANDLE(job, clsched::Job);
CLSCHED_HANDLE(pin, std::shared_ptr<void>);
CLSCHED_HANDLE(program, clsched::Program);
CLSCHED_HANDLE(scheduler, clsched::Scheduler);
CLSCHED_HANDLE(scratch, clsched::detail::ArrayArgument);
CLSCHED_HANDLE(stop, std::stop_token);
CLSCHED_HANDLE(task, std::vector<clsched::capi::Draft>);

#undef CLSCHED_HANDLE

namespace clsched::capi {

/// The handle is made first, so that a call which fails has started nothing. `job` may be null.
clsched_result start_job(const char* call, clsched_job** job, const auto& start) {
    return guarded(call, [&] {
        if (job == nullptr) {
            start();
            return;
        }
        *job = nullptr;
        auto handle = std::make_unique<clsched_job>();
        handle->value = start();
        *job = handle.release();
    });
}

} // namespace clsched::capi
