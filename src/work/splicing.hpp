#pragma once

#include <span>
#include <string>

namespace clsched::work {

/// A program's files as one text, for a compiler that cannot be given a folder. A header with a
/// guard is left out once it is certain to have been included. Throws `std::length_error` if the
/// text grows too large.
std::string splice(std::span<const std::string> files);

} // namespace clsched::work
