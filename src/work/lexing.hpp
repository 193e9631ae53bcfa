#pragma once

// Just enough of C's lexical rules to find things in kernel source. Nothing is expanded and no
// condition is evaluated, since only a device's own preprocessor knows how.

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace clsched::work {

struct Token {
    enum class Kind : std::uint8_t {
        word,
        number,
        literal,
        punctuation,
        // Among the code, these stand for the directives of a conditional.
        first_branch,
        later_branch,
        last_branch,
        end_of_branches,
    };

    /// A view into the text.
    std::string_view text;
    Kind kind = Kind::punctuation;
    /// The braces around it.
    std::uint16_t depth = 0;
    /// For a branch, the index of the token that ends it.
    std::uint32_t branch_end = 0;

    [[nodiscard]] bool is_word() const { return kind == Kind::word; }
    [[nodiscard]] bool is_directive() const { return kind >= Kind::first_branch; }
    [[nodiscard]] bool operator==(std::string_view other) const { return text == other; }
};

using Tokens = std::span<const Token>;

struct Directive {
    /// From its `#` to the end of its last line.
    std::string_view text;
    /// Those after the `#`.
    std::vector<Token> tokens;

    [[nodiscard]] std::string_view name() const { return tokens.empty() ? "" : tokens[0].text; }

    // For a `#define`.
    [[nodiscard]] bool defines_a_macro() const { return name() == "define" && tokens.size() > 1; }
    [[nodiscard]] bool has_parameters() const;
    [[nodiscard]] Tokens body() const;
};

/// One file's tokens. It refers to the text.
struct Lexed {
    explicit Lexed(std::string_view source);

    /// The code, and then each macro's body.
    [[nodiscard]] std::vector<Tokens> sequences() const;
    [[nodiscard]] std::size_t position_of(std::string_view part) const {
        return static_cast<std::size_t>(part.data() - text.data());
    }

    std::string_view text;
    /// All branches of each conditional, one after another.
    std::vector<Token> code;
    std::vector<Directive> directives;
};

/// An empty token past either end.
const Token& token_at(Tokens tokens, std::size_t index);

/// The index after the bracket that closes the one at `open`, or the size if none does.
std::size_t skip_brackets(Tokens tokens, std::size_t open);
/// The first index from `at` on that is not part of an `__attribute__`.
std::size_t skip_attributes(Tokens tokens, std::size_t at);

bool is_identifier(std::string_view text);

/// Changes to one text, by their positions in it.
class Edits {
public:
    void insert(std::size_t position, std::string text) { replace(position, 0, std::move(text)); }
    /// The same change twice counts once.
    void replace(std::size_t position, std::size_t length, std::string text);

    [[nodiscard]] std::string apply(std::string_view original) const;

private:
    /// By position and length, so that insertions precede a replacement at the same place.
    std::multimap<std::pair<std::size_t, std::size_t>, std::string> changes_;
};

} // namespace clsched::work
