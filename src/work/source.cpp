#include "work/source.hpp"

#include "support/text.hpp"
#include "work/lexing.hpp"

#include <clsched/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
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
    source.lacks_local_memory = !opaque && !local;
    source.alignment = opaque || wide ? widest_vector : malloc_alignment;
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

} // namespace clsched::work
