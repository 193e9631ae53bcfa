#pragma once

#include "support/bytes.hpp"
#include "support/nofail.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>

namespace clsched {

/// A size for an error message: exact, so that it can be compared with a limit, and readable.
inline std::string describe_bytes(std::uint64_t bytes) {
    if (bytes < mib) {
        return fmt::format("{} bytes", bytes);
    }
    return fmt::format("{} bytes ({:.1f} MiB)", bytes, static_cast<double>(bytes) / mib);
}

inline std::string message_of(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& exception) {
        return nofail::text(exception.what());
    } catch (...) {
        return nofail::text("the application's code threw");
    }
}

} // namespace clsched
