#pragma once

// Turns exceptions into the C API's codes, and callbacks' codes into exceptions.

#include <clsched/clsched.h>

#include <cstdint>
#include <string>

namespace clsched::capi {

/// A mistake that the C layer itself has found. The message gets the name of the call.
[[noreturn]] void refuse(const std::string& mistake);

/// Makes the exception that is being handled this thread's last error.
clsched_result record_exception(const char* call) noexcept;

/// The body of every function of the API.
clsched_result guarded(const char* call, const auto& body) noexcept {
    try {
        body();
        return CLSCHED_OK;
    } catch (...) {
        return record_exception(call);
    }
}

[[noreturn]] void fail_callback(const std::string& message);
/// How many calls have failed on this thread.
std::uint64_t errors_so_far();
/// A callback that passes on the code of a call which failed inside it passes on its message too.
[[noreturn]] void fail_for_callback(const char* what, int code, std::uint64_t errors_before);

void call_back(const char* what, const auto& callback) {
    const std::uint64_t errors_before = errors_so_far();
    if (const int code = callback(); code != 0) {
        fail_for_callback(what, code, errors_before);
    }
}

} // namespace clsched::capi
