#include "work/build_options.hpp"

#include <clsched/error.hpp>

#include <fmt/format.h>

namespace clsched::work {
namespace {

/// Double quotes keep blanks inside a word.
std::vector<std::string> split_words(std::string_view options) {
    std::vector<std::string> words;
    bool quoted = false;
    bool in_word = false;
    for (const char c : options) {
        if (c == ' ' && !quoted) {
            in_word = false;
            continue;
        }
        if (!in_word) {
            words.emplace_back();
        }
        in_word = true;
        if (c == '"') {
            quoted = !quoted;
        } else {
            words.back() += c;
        }
    }
    return words;
}

} // namespace

BuildOptions::BuildOptions(std::string_view options, std::string_view program) {
    const std::vector<std::string> words = split_words(options);
    for (auto word = words.begin(); word != words.end(); ++word) {
        const std::string flag = word->substr(0, 2);
        warnings_are_errors |= word->starts_with("-Werror");
        if (flag != "-I" && flag != "-D") {
            others.push_back(*word);
            continue;
        }
        std::string value = word->substr(2);
        if (value.empty() && word + 1 != words.end() && !word[1].starts_with('-')) {
            value = *++word;
        }
        if (value.empty()) {
            throw Error(errc::invalid_argument,
                        fmt::format("the build options of {} have a {} with no {} after it; give "
                                    "one, or leave the option out",
                                    program, flag, flag == "-I" ? "folder" : "name"));
        }
        if (flag == "-I") {
            folders.push_back(std::move(value));
        } else {
            others.push_back(flag + value);
            const std::size_t equals = value.find('=');
            definitions +=
                fmt::format("#define {} {}\n", value.substr(0, equals),
                            equals == std::string::npos ? "1" : value.substr(equals + 1));
        }
    }
}

} // namespace clsched::work
