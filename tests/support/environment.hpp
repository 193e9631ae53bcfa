#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace test {

/// Sets a variable of the environment for as long as it lives.
class Variable {
public:
    // NOLINTBEGIN(concurrency-mt-unsafe)
    Variable(const char* name, const std::string& value) : name_(name) {
        if (const char* old = std::getenv(name)) {
            old_ = old;
        }
        setenv(name, value.c_str(), 1);
    }
    Variable(const Variable&) = delete;
    Variable& operator=(const Variable&) = delete;
    ~Variable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }
    // NOLINTEND(concurrency-mt-unsafe)

private:
    const char* name_;
    std::optional<std::string> old_;
};

/// Programs that a scheduler meets meanwhile have no analysis, so their declarations stand.
struct WithoutAnalyser {
    Variable analyser{"CLSCHED_ANALYSER", ""};
    Variable cache{"CLSCHED_CACHE", ""};
};

} // namespace test
