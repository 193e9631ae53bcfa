#pragma once

// Two ways to state an invariant. Neither ends an application's process.

namespace clsched::support {

/// Set by CLSCHED_ASSERTIONS in the environment, as it is for every test. A switch at run time lets
/// the suite check the very binary that is installed.
extern const bool assertions_enabled;

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

/// For `check_invariants` functions, which only tests call. Throws `std::logic_error`.
void ensure(bool holds, const char* invariant);

} // namespace clsched::support

/// Aborts if assertions are enabled and the condition is false. Otherwise it is not evaluated.
#define CLSCHED_ASSERT(condition)                                                                  \
    (!::clsched::support::assertions_enabled || (condition)                                        \
         ? void()                                                                                  \
         : ::clsched::support::assertion_failed(#condition, __FILE__, __LINE__))
