#pragma once

#include <clsched/detail/export.hpp>

#include <string>
#include <system_error>
#include <type_traits>

namespace clsched {

/// Why a call or a job failed. The values are stable; new ones are only appended.
enum class errc {
    invalid_argument = 1, ///< A mistake in a call. It never counts against a device.
    no_device,            ///< There is no device, or a filter leaves none.
    build_failed,         ///< The program builds on none of the job's devices.
    out_of_memory,        ///< The job's smallest piece fits on none of its devices.
    device_failed,        ///< No device is left, or the job has used up its retries.
    data_lost,            ///< Data that the job needs, or was updating, cannot be trusted.
    cancelled,            ///< `Job::cancel` took effect.
    would_deadlock,       ///< A wait that could never return.
};

CLSCHED_API const std::error_category& error_category() noexcept;
CLSCHED_API std::error_code make_error_code(errc code) noexcept;

/// The library's exception. `code()` compares with `errc`; `what()` gives the cause and the remedy.
class CLSCHED_API Error : public std::system_error {
public:
    Error(errc code, const std::string& message);
    [[nodiscard]] const char* what() const noexcept override;

private:
    // system_error would append the category's text, which reads badly after a build log.
    // runtime_error is the standard's string that copies without throwing.
    std::runtime_error message_;
};

} // namespace clsched

template <>
struct std::is_error_code_enum<clsched::errc> : std::true_type {};
