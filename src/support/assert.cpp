#include "support/assert.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <stdexcept>

namespace clsched::support {

// NOLINTNEXTLINE(concurrency-mt-unsafe)
const bool assertions_enabled = std::getenv("CLSCHED_ASSERTIONS") != nullptr;

void assertion_failed(const char* condition, const char* file, int line) {
    fmt::print(stderr, "clsched: {}:{}: the invariant `{}` is broken\n", file, line, condition);
    std::abort();
}

void ensure(bool holds, const char* invariant) {
    if (!holds) {
        throw std::logic_error(fmt::format("broken invariant: {}", invariant));
    }
}

} // namespace clsched::support
