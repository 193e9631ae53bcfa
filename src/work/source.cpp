#include "work/source.hpp"

#include "support/text.hpp"
#include "work/lexing.hpp"

#include <clsched/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <functional>

namespace clsched::work {
namespace {

/// Compilers take these for letters. They come from joining files, and from pasting out of a page.
std::string blank_invisibles(std::string text) {
    for (const std::string_view invisible : {"\xEF\xBB\xBF", "\xC2\xA0"}) {
        if (text.find(invisible) == std::string::npos) {
            continue;
        }
        const Lexed lexed(text);
        std::vector<Token> tokens = lexed.code;
        for (const Directive& directive : lexed.directives) {
            tokens.insert(tokens.end(), directive.tokens.begin(), directive.tokens.end());
        }
        // Literals keep theirs, even in what only becomes a directive now.
        for (const Token& token : tokens) {
            for (std::size_t at = 0;
                 token.kind != Token::Kind::literal &&
                 (at = token.text.find(invisible, at)) != std::string_view::npos;) {
                std::fill_n(&text[lexed.position_of(token.text) + at], invisible.size(), ' ');
            }
        }
    }
    return text;
}

/// "file:line" for a physical line of `text`, by the last of our `#line`s before it.
std::string location_of(std::size_t physical, std::string_view text) {
    constexpr std::string_view directive = "#line ";
    std::string_view file = "<kernel>";
    std::size_t line = 1;
    for (std::size_t passed = 1; passed < physical && !text.empty(); ++passed, ++line) {
        const std::string_view current = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(current.size() + 1, text.size()));
        const std::size_t quote = current.find('"');
        if (current.starts_with(directive) && quote + 1 < current.size() &&
            current.ends_with('"')) {
            std::from_chars(current.data() + directive.size(), current.data() + quote, line);
            --line;
            file = current.substr(quote + 1, current.size() - quote - 2);
        }
    }
    std::string name;
    for (std::size_t i = 0; i < file.size(); ++i) {
        auto c = static_cast<unsigned char>(file[i]);
        if (c == '\\' && i + 3 < file.size()) {
            std::from_chars(&file[i + 1], &file[i + 1] + 3, c, 8);
            i += 3;
        }
        name += static_cast<char>(c);
    }
    return fmt::format("{}:{}", name, line);
}

} // namespace

std::string header_name(std::size_t index) {
    return fmt::format("clsched_header_{}.h", index);
}

std::string clean_text(std::string_view text, std::string_view name) {
    if (text.size() > largest_source) {
        throw Error(errc::invalid_argument, fmt::format("{} is larger than the limit of {}", name,
                                                        describe_bytes(largest_source)));
    }
    // Embedding a file as an array often leaves a terminator behind, and DOS's editors a Ctrl-Z.
    if (text.ends_with('\0') || text.ends_with('\x1A')) {
        text.remove_suffix(1);
    }
    if (text.find('\0') != std::string_view::npos) {
        throw Error(errc::invalid_argument,
                    fmt::format("{} holds NUL bytes, so it is a binary or UTF-16; kernel source "
                                "must be UTF-8 text",
                                name));
    }
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (text.starts_with(byte_order_mark)) {
        text.remove_prefix(byte_order_mark.size());
    }
    std::string clean;
    clean.reserve(text.size() + 1);
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text[i] != '\n' || i == 0 || text[i - 1] != '\r') {
            clean += text[i] == '\r' ? '\n' : text[i];
        }
    }
    if (!clean.ends_with('\n')) {
        clean += '\n';
    }
    return blank_invisibles(std::move(clean));
}

std::string line_directive(std::size_t line, std::string_view file) {
    std::string directive = fmt::format("#line {} \"", line);
    for (const char c : file) {
        // A question mark could start a trigraph.
        if (c == '"' || c == '\\' || c == '?' || static_cast<unsigned char>(c) < ' ') {
            directive += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
        } else {
            directive += c;
        }
    }
    return directive + "\"\n";
}

std::string restore_locations(std::string_view log, std::string_view text, std::string_view name) {
    const std::string anonymous = std::string(name) + ':';
    std::string restored;
    for (std::size_t at = 0; (at = log.find(anonymous)) != std::string_view::npos;) {
        restored += log.substr(0, at);
        log.remove_prefix(at + anonymous.size());
        std::size_t line = 0;
        const char* end = std::from_chars(log.data(), log.data() + log.size(), line).ptr;
        log.remove_prefix(static_cast<std::size_t>(end - log.data()));
        restored += location_of(line, text);
    }
    return restored.append(log);
}

} // namespace clsched::work
