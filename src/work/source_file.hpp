#pragma once

// Makes a `Source` of a text or a file. The headers that it may include are read at once, so that
// a program stays what it was and its kernels can be edited wherever they are. Which of them
// count, and how often, is left to each driver's preprocessor.

#include "work/source.hpp"

#include <filesystem>
#include <optional>

namespace clsched::work {

/// A program's main text, with where it came from.
struct MainText {
    std::string text;
    std::optional<std::filesystem::path> folder;
    std::string name;
};

// All throw `Error` for a file or options that cannot be used.
MainText main_text(std::string_view text);
MainText read_main_text(const std::filesystem::path& path);
Source assemble(MainText main, std::string options);

inline Source make_source(std::string_view text, std::string options) {
    return assemble(main_text(text), std::move(options));
}
inline Source read_source(const std::filesystem::path& path, std::string options) {
    return assemble(read_main_text(path), std::move(options));
}

} // namespace clsched::work
