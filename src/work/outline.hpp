#pragma once

#include "work/lexing.hpp"

#include <initializer_list>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace clsched::work {

/// A place in one of a program's files.
struct Place {
    std::size_t file = 0;
    std::size_t position = 0;

    friend auto operator<=>(const Place&, const Place&) = default;
};

/// The tokens of all of a program's files, and the macros that any branch of them defines. It
/// refers to the files' texts.
class Outline {
public:
    /// `definitions` are those of the build options.
    Outline(std::span<const std::string> files, std::string definitions);
    Outline(const Outline&) = delete;
    Outline& operator=(const Outline&) = delete;
    ~Outline() = default;

    [[nodiscard]] const std::vector<Lexed>& files() const { return files_; }
    /// The code and the macros' bodies of every file, and of the build options.
    [[nodiscard]] std::vector<Tokens> sequences() const;
    [[nodiscard]] Place place_of(std::size_t file, const Token& token) const {
        return {file, files_[file].position_of(token.text)};
    }

    [[nodiscard]] bool is_macro(std::string_view name) const { return macros_.contains(name); }
    [[nodiscard]] bool takes_arguments(std::string_view macro) const;
    [[nodiscard]] std::vector<const Directive*> definitions_of(std::string_view macro) const;
    [[nodiscard]] bool is_an_option(std::string_view macro) const;
    /// These words, and the macros that may expand to something with one of them in it.
    [[nodiscard]] std::unordered_set<std::string_view>
    spellings_of(std::initializer_list<std::string_view> words) const;

private:
    std::string definitions_;
    Lexed options_;
    std::vector<Lexed> files_;
    std::unordered_multimap<std::string_view, const Directive*> macros_;
};

} // namespace clsched::work
