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

constexpr std::size_t malloc_alignment = 16;
constexpr std::size_t widest_vector = 128;

bool mentions(std::string_view word, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return word.find(part) != std::string_view::npos; });
}

bool needs_wide_alignment(std::string_view word) {
    return mentions(word, {"short16", "half16", "int8", "int16", "float8", "float16", "long3",
                           "long4", "long8", "long16", "double3", "double4", "double8", "double16",
                           "aligned", "vector_"}) &&
           !word.ends_with("_t");
}

void survey(Source& source) {
    const std::string code = blank_comments(source.text) + '\n' + source.options;
    bool includes = false;
    bool groups = false;
    bool local = false;
    bool wide = false;
    for (std::string_view word = next_word(code, 0); !word.empty();
         word = next_word(code, end_of(word, code))) {
        includes |= word == "include" || word == "include_next";
        local |= word == "local" || word == "__local" || word == "address_space";
        groups |= mentions(word, {"local", "group", "barrier", "asm", "__builtin", "__nvvm"});
        wide |= needs_wide_alignment(word);
    }
    // Another file, or a pasted token, could say anything.
    const bool opaque = includes || code.find("##") != std::string::npos;
    source.self_contained = !includes;
    source.ignores_groups = !opaque && !groups;
    // Pasting makes kernels' names all the time, and never a keyword.
    source.lacks_local_memory = !includes && !local;
    source.alignment = opaque || wide ? widest_vector : malloc_alignment;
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

Source make_source(std::string text, std::string options, std::string name) {
    if (options.find('\0') != std::string::npos) {
        throw Error(errc::invalid_argument,
                    fmt::format("the build options of {} hold a NUL character", name));
    }
    // Options read from a file end in a line break, which some drivers take as part of a word.
    std::ranges::replace_if(
        options, [](char c) { return c == '\r' || c == '\n' || c == '\t'; }, ' ');
    Source source{std::move(text), std::move(options), std::move(name)};
    source.hash = std::hash<std::string>{}(source.text) ^ std::hash<std::string>{}(source.options);
    survey(source);
    return source;
}

std::string clean_text(std::string_view text, std::string_view name) {
    if (text.size() > largest_source) {
        throw Error(errc::invalid_argument, fmt::format("{} is larger than the limit of {}", name,
                                                        describe_bytes(largest_source)));
    }
    // Embedding a file as an array often leaves a terminator behind.
    if (text.ends_with('\0')) {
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
    return clean;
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
