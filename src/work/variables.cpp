#include "work/variables.hpp"

#include <algorithm>

namespace clsched::work {
namespace {

using Words = std::unordered_set<std::string_view>;

bool is_assignment(const Token& token) {
    return token == "++" || token == "--" ||
           (token.kind == Token::Kind::punctuation && token.text.ends_with('=') && token != "==" &&
            token != "!=" && token != "<=" && token != ">=");
}

class Finder {
public:
    explicit Finder(const Outline& outline)
        : outline_(outline), constant_(outline.spellings_of(
                                 {"const", "constant", "__constant", "constexpr", "sampler_t"})) {}

    std::vector<Variable> find() {
        for (file_ = 0; file_ < outline_.files().size(); ++file_) {
            const std::vector<Tokens> sequences = outline_.files()[file_].sequences();
            for (const Tokens& tokens : sequences) {
                find_in(tokens, &tokens != sequences.data());
            }
        }
        for (const Tokens tokens :
             candidates_.empty() ? std::vector<Tokens>() : outline_.sequences()) {
            for (std::size_t i = 0; i < tokens.size(); ++i) {
                note_use(tokens, i);
            }
        }
        std::vector<Variable> written;
        for (const auto& [name, candidate] : candidates_) {
            if (candidate.written) {
                written.push_back({std::string(name), candidate.place, candidate.may_be_local});
            }
        }
        std::ranges::sort(written, {}, &Variable::place);
        return written;
    }

private:
    struct Candidate {
        Place place;
        /// How many subscripts name one of its elements.
        std::size_t rank = 0;
        bool written = false;
        bool may_be_local = false;
    };

    /// In a macro's body only the keyword tells what scope a declaration is for.
    void find_in(Tokens tokens, bool in_macro) {
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            const Token& before = token_at(tokens, i - 1);
            const bool starts =
                i == 0 || before == ";" || before == "}" || before == "{" || before.is_directive();
            const bool global = tokens[i] == "global" || tokens[i] == "__global";
            if (starts && tokens[i].is_word() &&
                (tokens[i] == "static" || (in_macro ? global : tokens[i].depth == 0))) {
                read_declaration(tokens, i, in_macro);
            }
        }
    }

    void read_declaration(Tokens tokens, std::size_t first, bool in_macro) {
        std::vector<std::pair<const Token*, std::size_t>> names;
        bool constant = false;
        bool pointer = false;
        std::size_t at = first;
        for (; at < tokens.size() && tokens[at] != ";"; at = skip_attributes(tokens, at)) {
            const Token& token = tokens[at];
            // A function, a type, or part of a parameter list.
            if (token == "(" || token == ")" || token == "typedef" || token == "using" ||
                token == "namespace" || token == "template" || token.is_directive()) {
                return;
            }
            pointer |= token == "*";
            constant = token != "*" && (constant || constant_.contains(token.text));
            const Token& before = token_at(tokens, at - 1);
            std::size_t next = token == "{" ? skip_brackets(tokens, at) : at + 1;
            std::size_t rank = 0;
            for (; token.is_word() && token_at(tokens, next) == "["; ++rank) {
                next = skip_brackets(tokens, next);
            }
            const Token& after = token_at(tokens, skip_attributes(tokens, next));
            if (token.is_word() && at > first && before != "struct" && before != "union" &&
                before != "enum" && !constant && (after == ";" || after == "=" || after == ",")) {
                names.emplace_back(&token, rank);
            }
            at = token == "=" ? skip_initialiser(tokens, at) : next;
        }
        if (at == tokens.size() || (in_macro && pointer)) {
            return;
        }
        const bool is_global =
            !pointer && (tokens[first] == "global" || tokens[first] == "__global");
        const bool may_be_local = !in_macro && !is_global && tokens[first] != "static";
        for (const auto& [name, rank] : names) {
            declarations_.insert(name);
            // In a macro the name may be a parameter, whose uses cannot be followed.
            candidates_.emplace(name->text, Candidate{outline_.place_of(file_, tokens[first]), rank,
                                                      in_macro, may_be_local});
        }
    }

    static std::size_t skip_initialiser(Tokens tokens, std::size_t at) {
        while (at < tokens.size() && tokens[at] != "," && tokens[at] != ";") {
            at = tokens[at] == "(" || tokens[at] == "{" ? skip_brackets(tokens, at) : at + 1;
        }
        return at;
    }

    /// Whatever is not plainly a read counts as a write.
    void note_use(Tokens tokens, std::size_t at) {
        auto [candidate, last] = candidates_.equal_range(tokens[at].text);
        const Token& before = token_at(tokens, at - 1);
        if (candidate == last || declarations_.contains(&tokens[at]) || before == "." ||
            before == "->") {
            return;
        }
        std::size_t subscripts = 0;
        bool member = false;
        std::size_t next = at + 1;
        while (token_at(tokens, next) == "[" || token_at(tokens, next) == ".") {
            member |= tokens[next] == ".";
            subscripts += member ? 0 : 1;
            next = tokens[next] == "[" ? skip_brackets(tokens, next) : next + 2;
        }
        const Token& after = token_at(tokens, next);
        // A macro may assign to its argument, or to what another macro stands for; and a member
        // may be an array, which stands for its address.
        const bool passed_on =
            ((before == "(" || before == ",") && (member || is_in_macro_call(tokens, at))) ||
            (at == 0 && next == tokens.size());
        const bool written =
            before == "&" || before == "++" || before == "--" || is_assignment(after) ||
            (after == ")" && is_assignment(token_at(tokens, next + 1))) || passed_on;
        for (; candidate != last; ++candidate) {
            candidate->second.written |= written || subscripts < candidate->second.rank;
        }
    }

    [[nodiscard]] bool is_in_macro_call(Tokens tokens, std::size_t at) const {
        for (int depth = 0; at-- > 0 && tokens[at] != ";";) {
            depth += static_cast<int>(tokens[at] == ")") - static_cast<int>(tokens[at] == "(");
            if (depth < 0) {
                return outline_.is_macro(token_at(tokens, at - 1).text);
            }
        }
        return false;
    }

    const Outline& outline_;
    const Words constant_;
    std::size_t file_ = 0;
    std::unordered_multimap<std::string_view, Candidate> candidates_;
    std::unordered_set<const Token*> declarations_;
};

} // namespace

std::vector<Variable> writable_variables(const Outline& outline) {
    return Finder(outline).find();
}

} // namespace clsched::work
