// Usage: clsched-analyser [--clang PROGRAM] [BUILD OPTION...] < SOURCE
// Prints a summary of each kernel, for the library. It is a program of its own because drivers load
// their own LLVM, and two in one process abort.

#include "analyser/accesses.hpp"
#include "analyser/clang.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <sstream>

namespace {

using namespace clsched;

std::string first_error_in(const std::string& log) {
    const std::size_t start = log.rfind('\n', log.find("error:")) + 1;
    return log.substr(start, log.find('\n', start) - start);
}

/// Whether it is an `#error`, which would stop any compiler that took these branches.
bool is_rejected(const std::string& error) {
    return error.ends_with("[User-Defined Issue]");
}

support::ProcessOutput compile_as_a_driver_would(const analyser::Clang& clang,
                                                 const std::string& text,
                                                 std::vector<std::string> options) {
    support::ProcessOutput first = analyser::compile(clang, text, options);
    const auto names_a_version = [](const std::string& own) { return own.starts_with("-cl-std="); };
    if (!first.output.empty() || std::ranges::any_of(options, names_a_version)) {
        return first;
    }
    // Some drivers take their newest language by default.
    options.emplace_back("-cl-std=CL2.0");
    support::ProcessOutput second = analyser::compile(clang, text, options);
    return second.output.empty() ? first : second;
}

} // namespace

int main(int argc, char** argv) try {
    // An application that ignores this signal passes that on.
    std::signal(SIGCHLD, SIG_DFL);
    std::vector<std::string> options(argv + 1, argv + argc);
    std::string given;
    if (options.size() > 1 && options.front() == "--clang") {
        given = options[1];
        options.erase(options.begin(), options.begin() + 2);
    }
    std::ios::sync_with_stdio(false);
    std::ostringstream text;
    text << std::cin.rdbuf();

    const analyser::Clang clang = analyser::find_clang(given);
    const support::ProcessOutput compiled = compile_as_a_driver_would(clang, text.str(), options);
    if (compiled.output.empty()) {
        const std::string error = first_error_in(compiled.errors);
        fmt::print("{}", is_rejected(error) ? summary::rejected_line : "");
        throw std::runtime_error("Clang does not compile it: " +
                                 error.substr(0, error.rfind(" [")));
    }
    const analyser::Module module(clang.llvm, compiled.output);
    for (analyser::Value kernel : module.kernels) {
        fmt::print("{} {}\n", clang.llvm.name_of(kernel),
                   summary::to_text(analyser::summarise(module, kernel)));
    }
    fmt::print("{}", summary::last_line());
    std::fflush(stdout);
    // Taking LLVM down in order would only cost time.
    std::_Exit(0);
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
