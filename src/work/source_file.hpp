#pragma once

// Makes a `Source` of a text or a file. The headers that it may include are read at once, so that
// a program stays what it was and its kernels can be edited wherever they are. Which of them
// count, and how often, is left to each driver's preprocessor.

#include "work/source.hpp"

#include <filesystem>

namespace clsched::work {

// Both throw `Error` for a file or options that cannot be used.
Source make_source(std::string_view text, std::string options);
Source read_source(const std::filesystem::path& path, std::string options);

} // namespace clsched::work
