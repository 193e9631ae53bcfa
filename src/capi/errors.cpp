#include "capi/errors.hpp"

#include <clsched/error.hpp>

#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>

namespace clsched::capi {
namespace {

static_assert(CLSCHED_INVALID_ARGUMENT == static_cast<int>(errc::invalid_argument) &&
              CLSCHED_NO_DEVICE == static_cast<int>(errc::no_device) &&
              CLSCHED_BUILD_FAILED == static_cast<int>(errc::build_failed) &&
              CLSCHED_OUT_OF_MEMORY == static_cast<int>(errc::out_of_memory) &&
              CLSCHED_DEVICE_FAILED == static_cast<int>(errc::device_failed) &&
              CLSCHED_DATA_LOST == static_cast<int>(errc::data_lost) &&
              CLSCHED_CANCELLED == static_cast<int>(errc::cancelled) &&
              CLSCHED_WOULD_DEADLOCK == static_cast<int>(errc::would_deadlock));

struct Mistake : std::runtime_error {
    using runtime_error::runtime_error;
};

struct CallbackFailure : std::runtime_error {
    CallbackFailure(clsched_result result, const std::string& message)
        : runtime_error(message), code(result) {}

    clsched_result code;
};

/// It has no destructor, since `atexit` handlers run after those of the main thread's variables.
struct LastError {
    char* text = nullptr;
    clsched_result code = CLSCHED_OK;
    std::uint64_t count = 0;
};

thread_local LastError last_error;

struct TextOwner {
    TextOwner() = default;
    TextOwner(const TextOwner&) = delete;
    TextOwner& operator=(const TextOwner&) = delete;
    ~TextOwner() { delete[] std::exchange(last_error.text, nullptr); }
};

clsched_result record(clsched_result code, std::initializer_list<std::string_view> parts) noexcept {
    [[maybe_unused]] thread_local const TextOwner owner;
    std::size_t length = 0;
    for (const std::string_view part : parts) {
        length += part.size();
    }
    char* const text = new (std::nothrow) char[length + 1]();
    if (char* next = text) {
        for (const std::string_view part : parts) {
            next += part.copy(next, part.size());
        }
    }
    delete[] last_error.text;
    last_error = {text, code, last_error.count + 1};
    return code;
}

} // namespace

void refuse(const std::string& mistake) {
    throw Mistake(mistake);
}

clsched_result record_exception(const char* call) noexcept {
    try {
        throw;
    } catch (const Mistake& mistake) {
        return record(CLSCHED_INVALID_ARGUMENT, {call, ": ", mistake.what()});
    } catch (const CallbackFailure& failure) {
        return record(failure.code, {failure.what()});
    } catch (const Error& error) {
        return record(static_cast<clsched_result>(error.code().value()), {error.what()});
    } catch (const std::bad_alloc&) {
        return record(CLSCHED_OUT_OF_MEMORY, {call, ": the host has run out of memory"});
    } catch (const std::length_error&) {
        return record(CLSCHED_OUT_OF_MEMORY, {call, ": a size is more than the host can hold"});
    } catch (const std::exception& error) {
        return record(CLSCHED_UNEXPECTED, {call, ": ", error.what()});
    } catch (...) {
        return record(CLSCHED_UNEXPECTED, {call, ": an exception of an unknown type was thrown"});
    }
}

void fail_callback(const std::string& message) {
    throw CallbackFailure(CLSCHED_CALLBACK_FAILED, message);
}

std::uint64_t errors_so_far() {
    return last_error.count;
}

void fail_for_callback(const char* what, int code, std::uint64_t errors_before) {
    if (last_error.count != errors_before && code == static_cast<int>(last_error.code)) {
        throw CallbackFailure(last_error.code, std::string(what) + ": " + clsched_last_error());
    }
    fail_callback(std::string(what) + " returned " + std::to_string(code));
}

} // namespace clsched::capi

const char* clsched_last_error() {
    const auto& last = clsched::capi::last_error;
    if (last.text != nullptr) {
        return last.text;
    }
    return last.count == 0 ? "" : "the error's text could not be kept";
}
