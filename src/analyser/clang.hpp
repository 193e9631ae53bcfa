#pragma once

#include "analyser/llvm.hpp"
#include "support/process.hpp"

#include <filesystem>

namespace clsched::analyser {

/// A compiler, and the LLVM library that it was built with.
struct Clang {
    std::filesystem::path program;
    Llvm llvm;
};

/// The newest on the machine, or just `given` unless that is empty. Throws `std::runtime_error`.
Clang find_clang(const std::filesystem::path& given);

/// The output is bitcode, or empty if the text does not compile.
support::ProcessOutput compile(const Clang& clang, std::string_view text,
                               std::span<const std::string> options);

} // namespace clsched::analyser
