#pragma once

#include "inference/machine.hpp"
#include "work/source.hpp"

#include <set>
#include <stdexcept>

namespace clsched::inference {

/// Why a program has no analysis.
struct NoAnalysis : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// The extensions that every device has, among those whose macros programs test.
using KnownMacros = std::set<std::string, std::less<>>;
KnownMacros known_macros(const Machine& machine);

/// One text for each way in which a driver's preprocessor may take the program. Throws
/// `NoAnalysis`.
std::vector<std::string> variants_of(const work::Source& source, const KnownMacros& known);

/// The build options that Clang needs. Throws `NoAnalysis` if any could change the program in ways
/// that it would not see.
std::vector<std::string> options_for_clang(const work::Source& source);

} // namespace clsched::inference
