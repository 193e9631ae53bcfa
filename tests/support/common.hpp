#pragma once

#include <clsched/clsched.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <string_view>
#include <thread>
#include <vector>

namespace test {

using Numbers = std::vector<std::uint32_t>;

/// Whether `action` throws an `Error` with this code, whose message holds all of `parts`.
template <class Action>
testing::AssertionResult throws(const Action& action, clsched::errc code,
                                std::initializer_list<std::string_view> parts = {}) {
    try {
        action();
    } catch (const clsched::Error& error) {
        const std::string_view message = error.what();
        if (error.code() != code) {
            return testing::AssertionFailure()
                   << "threw " << error.code().message() << ": " << message;
        }
        for (const std::string_view part : parts) {
            if (message.find(part) == std::string_view::npos) {
                return testing::AssertionFailure() << "'" << part << "' is not in: " << message;
            }
        }
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

inline testing::AssertionResult fails(const clsched::Job& job, clsched::errc code,
                                      std::initializer_list<std::string_view> parts = {}) {
    return throws([&] { job.wait(); }, code, parts);
}

/// Whether `values[i] == expected(i)` throughout.
template <class Values, class Expected>
testing::AssertionResult follows(const Values& values, Expected expected) {
    for (std::size_t i = 0; i < values.size(); ++i) {
        const auto wanted = static_cast<typename Values::value_type>(expected(i));
        if (values[i] != wanted) {
            return testing::AssertionFailure()
                   << "element " << i << " is " << +values[i] << ", not " << +wanted;
        }
    }
    return testing::AssertionSuccess();
}

inline Numbers counting(std::size_t count) {
    Numbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0U);
    return numbers;
}

inline clsched::Job waited(clsched::Job job) {
    job.wait();
    return job;
}

inline std::uint64_t total(const clsched::Job& job, std::uint64_t clsched::DeviceReport::* field) {
    std::uint64_t sum = 0;
    for (const clsched::DeviceReport& device : job.report().devices) {
        sum += device.*field;
    }
    return sum;
}

/// Waits for something that another thread will bring about. The limit only ends a failing test.
template <class Condition>
bool eventually(Condition condition) {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!condition()) {
        if (std::chrono::steady_clock::now() > limit) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
}

} // namespace test
