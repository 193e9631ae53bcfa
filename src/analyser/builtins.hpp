#pragma once

#include "analyser/llvm.hpp"

#include <string_view>

namespace clsched::analyser {

/// What a call's mangled name says about one of OpenCL's functions.
struct Builtin {
    /// Empty for a function of the user's, or for assembly.
    std::string_view name;
    /// The rest describes the first parameter, or what that points to.
    bool is_integer = false;
    bool is_signed = false;
    /// Zero if unknown.
    std::int64_t scalar_size = 0;
    std::int64_t lanes = 1;
    /// How many dimensions an image has, with its layers.
    unsigned image_dimensions = 0;
};

Builtin builtin_in(const Llvm& llvm, Value call);

} // namespace clsched::analyser
