#include "device/build/kernel_sites.hpp"

#include <optional>

namespace clsched::device {
namespace {

using work::Token;
using work::token_at;
using work::Tokens;

/// Where the code may go on after a conditional's directive.
std::vector<std::size_t> ways_on(Tokens tokens, std::size_t directive) {
    const bool enters = tokens[directive].kind == Token::Kind::first_branch;
    std::vector<std::size_t> ways;
    bool has_else = false;
    std::size_t at = directive;
    for (; at < tokens.size() && tokens[at].kind != Token::Kind::end_of_branches;
         at = tokens[at].branch_end) {
        has_else = tokens[at].kind == Token::Kind::last_branch;
        if (enters) {
            ways.push_back(at + 1);
        }
    }
    if (!enters || !has_else) {
        ways.push_back(at + 1);
    }
    return ways;
}

/// Follows a declaration from the `(` of its parameters through every branch of the conditionals
/// in it. Nothing unless each way leads to a `{` or a `;`, with only attributes before it.
std::optional<KernelSite> follow_declaration(const work::Lexed& file, Tokens tokens,
                                             std::size_t open) {
    KernelSite site;
    // A token's index, and how many parentheses are open before it; none after the list.
    using State = std::pair<std::size_t, int>;
    std::set<State> seen;
    for (std::vector<State> pending{{open + 1, 1}}; !pending.empty();) {
        auto [at, depth] = pending.back();
        pending.pop_back();
        at = depth == 0 ? work::skip_attributes(tokens, at) : at;
        if (at >= tokens.size()) {
            return std::nullopt;
        }
        if (!seen.emplace(at, depth).second) {
            continue;
        }
        const Token& token = tokens[at];
        if (token.is_directive()) {
            for (const std::size_t next : ways_on(tokens, at)) {
                pending.emplace_back(next, depth);
            }
        } else if (depth > 0 && token != "{" && token != ";") {
            depth += static_cast<int>(token == "(") - static_cast<int>(token == ")");
            if (depth == 0) {
                site.list_ends.insert(file.position_of(token.text));
            }
            pending.emplace_back(at + 1, depth);
        } else if (depth == 0 && token == "{") {
            site.bodies.insert(file.position_of(token.text) + 1);
        } else if (depth > 0 || token != ";") {
            return std::nullopt;
        }
    }
    return site;
}

class SiteFinder {
public:
    SiteFinder(const work::Outline& outline, const std::set<std::string, std::less<>>& kernels)
        : outline_(outline), kernels_(kernels),
          keywords_(outline.spellings_of({"kernel", "__kernel"})) {}

    void search(std::size_t file, Tokens tokens, bool in_macro) {
        bool after_keyword = false;
        for (std::size_t at = 0; at < tokens.size(); ++at) {
            const Token& token = tokens[at];
            after_keyword = token != ";" && token != "{" && token != "}" && token != "," &&
                            (after_keyword || is_keyword(token));
            if (const std::size_t next = work::skip_attributes(tokens, at); next > at) {
                at = next - 1;
            } else if (after_keyword && token == "void") {
                after_keyword = false;
                at = add_site(file, tokens, work::skip_attributes(tokens, at + 1)).value_or(at);
            } else if (kernels_.contains(token.text) && token_at(tokens, at + 1) == "(" &&
                       token_at(tokens, at - 1) != "##") {
                const bool declares =
                    token_at(tokens, at - 1) == "void" ||
                    (!in_macro && token.depth == 0 && token_at(tokens, at - 1).is_word());
                if (!declares || !add_site(file, tokens, at)) {
                    found.called.emplace(token.text);
                }
            }
        }
    }

    KernelSites found;

private:
    /// A macro that takes arguments is more likely to write a whole kernel than to qualify one.
    [[nodiscard]] bool is_keyword(const Token& token) const {
        return keywords_.contains(token.text) && !outline_.takes_arguments(token.text);
    }

    /// `first` is where the name starts. Returns the index of the `(` after it.
    std::optional<std::size_t> add_site(std::size_t file, Tokens tokens, std::size_t first) {
        std::size_t open = first + 1;
        while (token_at(tokens, open) == "##") {
            open += 2;
        }
        if (token_at(tokens, open) == "(" &&
            token_at(tokens, work::skip_brackets(tokens, open)) == "(") {
            open = work::skip_brackets(tokens, open);
        } else if (open == first + 1 && outline_.takes_arguments(token_at(tokens, first).text)) {
            return std::nullopt;
        }
        std::optional<KernelSite> site;
        if (token_at(tokens, first).is_word() && token_at(tokens, open) == "(") {
            site = follow_declaration(outline_.files()[file], tokens, open);
        }
        if (!site) {
            return std::nullopt;
        }
        site->file = file;
        for (const Token& part : tokens.subspan(first, open - first)) {
            site->name += (site->name.empty() ? "" : " ") + std::string(part.text);
        }
        found.sites.push_back(std::move(*site));
        return open;
    }

    const work::Outline& outline_;
    const std::set<std::string, std::less<>>& kernels_;
    std::unordered_set<std::string_view> keywords_;
};

} // namespace

KernelSites find_kernel_sites(const work::Outline& outline,
                              const std::set<std::string, std::less<>>& kernels) {
    SiteFinder finder(outline, kernels);
    for (std::size_t file = 0; file < outline.files().size(); ++file) {
        const std::vector<Tokens> sequences = outline.files()[file].sequences();
        for (const Tokens& tokens : sequences) {
            finder.search(file, tokens, &tokens != sequences.data());
        }
    }
    return std::move(finder.found);
}

} // namespace clsched::device
