#include "work/lexing.hpp"

#include <algorithm>
#include <array>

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

/// The length of the comment or blank that `rest` starts with, a line break aside.
std::size_t blank_length(std::string_view rest) {
    if (rest.starts_with("//")) {
        return skip_to(rest, 0, '\n');
    }
    if (rest.starts_with("/*")) {
        return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    }
    // Compilers let blanks follow the backslash that continues a line.
    const std::size_t next = rest[0] == '\\' ? rest.find_first_not_of(" \t", 1) : 0;
    if (next > 0 && next < rest.size() && rest[next] == '\n') {
        return next + 1;
    }
    return std::string_view(" \t\f\v").find(rest[0]) == std::string_view::npos ? 0 : 1;
}

Token first_token(std::string_view rest) {
    if (is_word_character(rest[0])) {
        const auto length = std::ranges::find_if_not(rest, is_word_character) - rest.begin();
        return {rest.substr(0, static_cast<std::size_t>(length)),
                is_digit(rest[0]) ? Token::Kind::number : Token::Kind::word};
    }
    if (rest[0] == '"' || rest[0] == '\'') {
        const std::size_t end = skip_to(rest, 1, rest[0]);
        return {rest.substr(0, end + (end < rest.size() && rest[end] != '\n' ? 1 : 0)),
                Token::Kind::literal};
    }
    static constexpr std::array<std::string_view, 20> longer{
        "<<=", ">>=", "##", "++", "--", "->", "&&", "::", "==", "!=",
        "<=",  ">=",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="};
    const auto* const found =
        std::ranges::find_if(longer, [&](std::string_view own) { return rest.starts_with(own); });
    return {rest.substr(0, found == longer.end() ? 1 : found->size())};
}

/// Keeps the code's braces counted through conditionals, whose branches may each open their own.
class Nesting {
public:
    explicit Nesting(std::vector<Token>& code) : code_(code) {}

    void add(Token token) {
        depth_ -= token == "}" && depth_ > 0 ? 1 : 0;
        token.depth = static_cast<std::uint16_t>(std::min<unsigned>(depth_, UINT16_MAX));
        depth_ += token == "{" ? 1 : 0;
        code_.push_back(token);
    }

    void add(const Directive& directive) {
        const std::string_view name = directive.name();
        Token token{directive.text.substr(0, 1), Token::Kind::first_branch};
        if (!name.starts_with("if")) {
            if (open_.empty() || (name != "endif" && !name.starts_with("el"))) {
                return;
            }
            Token& branch = code_[open_.back()];
            open_.pop_back();
            branch.branch_end = static_cast<std::uint32_t>(code_.size());
            token.kind = name == "else" ? Token::Kind::last_branch : Token::Kind::later_branch;
            token.kind = name == "endif" ? Token::Kind::end_of_branches : token.kind;
            depth_ = name == "endif" ? depth_ : branch.depth;
        }
        if (token.kind != Token::Kind::end_of_branches) {
            token.branch_end = UINT32_MAX;
            open_.push_back(code_.size());
        }
        add(token);
    }

private:
    std::vector<Token>& code_;
    std::vector<std::size_t> open_;
    unsigned depth_ = 0;
};

} // namespace

bool Directive::has_parameters() const {
    return tokens.size() > 2 && tokens[2] == "(" &&
           tokens[2].text.data() == tokens[1].text.data() + tokens[1].text.size();
}

Tokens Directive::body() const {
    return Tokens(tokens).subspan(has_parameters() ? skip_brackets(tokens, 2) : 2);
}

Lexed::Lexed(std::string_view source) : text(source) {
    Nesting nesting(code);
    bool line_is_blank = true;
    std::size_t directive_start = std::string_view::npos;
    for (std::size_t at = 0; at <= text.size();) {
        const std::string_view rest = text.substr(at);
        const bool in_directive = directive_start != std::string_view::npos;
        if (rest.empty() || rest[0] == '\n') {
            if (in_directive) {
                directives.back().text = text.substr(directive_start, at - directive_start);
                nesting.add(directives.back());
            }
            directive_start = std::string_view::npos;
            line_is_blank = true;
            ++at;
        } else if (const std::size_t length = blank_length(rest); length > 0) {
            at += length;
        } else {
            const Token token = first_token(rest);
            if (in_directive) {
                directives.back().tokens.push_back(token);
            } else if (line_is_blank && token == "#") {
                directive_start = at;
                directives.emplace_back();
            } else {
                nesting.add(token);
            }
            line_is_blank = false;
            at += token.text.size();
        }
    }
}

std::vector<Tokens> Lexed::sequences() const {
    std::vector<Tokens> all{code};
    for (const Directive& directive : directives) {
        if (directive.defines_a_macro()) {
            all.push_back(directive.body());
        }
    }
    return all;
}

const Token& token_at(Tokens tokens, std::size_t index) {
    static constexpr Token none;
    return index < tokens.size() ? tokens[index] : none;
}

std::size_t skip_brackets(Tokens tokens, std::size_t open) {
    const std::string_view opening = token_at(tokens, open).text;
    const std::string_view closing =
        opening == "(" ? ")" : std::string_view(opening == "[" ? "]" : "}");
    int depth = 0;
    for (std::size_t at = open; at < tokens.size(); ++at) {
        depth += static_cast<int>(tokens[at] == opening) - static_cast<int>(tokens[at] == closing);
        if (depth == 0) {
            return at + 1;
        }
    }
    return tokens.size();
}

std::size_t skip_attributes(Tokens tokens, std::size_t at) {
    while (token_at(tokens, at) == "__attribute__" || token_at(tokens, at) == "__attribute") {
        at = skip_brackets(tokens, at + 1);
    }
    return at;
}

bool is_identifier(std::string_view text) {
    return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

void Edits::replace(std::size_t position, std::size_t length, std::string text) {
    const auto [first, last] = changes_.equal_range({position, length});
    if (std::none_of(first, last, [&](const auto& change) { return change.second == text; })) {
        changes_.emplace_hint(last, std::pair(position, length), std::move(text));
    }
}

std::string Edits::apply(std::string_view original) const {
    std::string edited;
    std::size_t copied = 0;
    for (const auto& [place, text] : changes_) {
        edited.append(original.substr(copied, place.first - copied)).append(text);
        copied = place.first + place.second;
    }
    return edited.append(original.substr(copied));
}

} // namespace clsched::work
