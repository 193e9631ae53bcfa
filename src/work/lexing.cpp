#include "work/lexing.hpp"

#include <algorithm>

namespace clsched::work {
namespace {

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_word_character(char c) {
    constexpr unsigned char first_non_ascii = 0x80;
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
           c == '$' || static_cast<unsigned char>(c) >= first_non_ascii;
}

/// The position of the first `stop` or line break that no backslash escapes.
std::size_t skip_to(std::string_view text, std::size_t at, char stop) {
    while (at < text.size() && text[at] != stop && text[at] != '\n') {
        const bool escapes =
            text[at] == '\\' && at + 1 < text.size() && (stop != '\n' || text[at + 1] == '\n');
        at += escapes ? 2 : 1;
    }
    return at;
}

} // namespace

std::string blank_comments(std::string_view text) {
    std::string code(text);
    const auto blank = [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
            code[i] = code[i] == '\n' ? '\n' : ' ';
        }
        return end;
    };
    for (std::size_t at = 0; at < text.size();) {
        const std::string_view rest = text.substr(at);
        if (rest.starts_with("//")) {
            at = blank(at, skip_to(text, at, '\n'));
        } else if (rest.starts_with("/*")) {
            const std::size_t close = text.find("*/", at + 2);
            at = blank(at, close == std::string_view::npos ? text.size() : close + 2);
        } else if (rest[0] == '"' || rest[0] == '\'') {
            at = blank(at + 1, skip_to(text, at + 1, rest[0])) + 1;
        } else {
            ++at;
        }
    }
    return code;
}

std::string_view next_word(std::string_view code, std::size_t from) {
    std::size_t begin = std::min(from, code.size());
    while (begin < code.size() && !is_word_character(code[begin])) {
        ++begin;
    }
    std::size_t end = begin;
    while (end < code.size() && is_word_character(code[end])) {
        ++end;
    }
    return code.substr(begin, end - begin);
}

std::size_t find_word(std::string_view code, std::string_view word, std::size_t from) {
    for (std::string_view found = next_word(code, from); !found.empty();
         found = next_word(code, end_of(found, code))) {
        if (found == word) {
            return end_of(found, code) - found.size();
        }
    }
    return std::string_view::npos;
}

bool is_identifier(std::string_view text) {
    return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

} // namespace clsched::work
