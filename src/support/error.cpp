#include "support/errors.hpp"

#include <clsched/error.hpp>

namespace clsched {
namespace {

class Category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "clsched"; }

    [[nodiscard]] std::string message(int code) const override {
        switch (static_cast<errc>(code)) {
        case errc::invalid_argument: return "invalid argument";
        case errc::no_device: return "no device";
        case errc::build_failed: return "build failed";
        case errc::out_of_memory: return "out of memory";
        case errc::device_failed: return "device failed";
        case errc::data_lost: return "data lost";
        case errc::cancelled: return "cancelled";
        case errc::would_deadlock: return "would deadlock";
        }
        return "unknown error";
    }
};

} // namespace

const std::error_category& error_category() noexcept {
    // Never destroyed: a scheduler with static lifetime may fail a job while the process exits.
    static const auto* const category = new Category; // NOLINT(bugprone-unhandled-exception-at-new)
    return *category;
}

std::error_code make_error_code(errc code) noexcept {
    return {static_cast<int>(code), error_category()};
}

Error::Error(errc code, const std::string& message)
    : std::system_error(make_error_code(code)), message_(message) {}

const char* Error::what() const noexcept {
    return message_.what();
}

const Error& support::host_out_of_memory() {
    // Never destroyed, like the category.
    static const auto* const error = new Error(errc::out_of_memory, "the host is out of memory");
    return *error;
}

namespace {

[[maybe_unused]] const Error& made_in_good_time = support::host_out_of_memory();

} // namespace

} // namespace clsched
