#include "work/outline.hpp"

#include <algorithm>

namespace clsched::work {

Outline::Outline(std::span<const std::string> files, std::string definitions)
    : definitions_(std::move(definitions)), options_(definitions_),
      files_(files.begin(), files.end()) {
    const auto add_macros = [&](const Lexed& file) {
        for (const Directive& directive : file.directives) {
            if (directive.defines_a_macro()) {
                macros_.emplace(directive.tokens[1].text, &directive);
            }
        }
    };
    add_macros(options_);
    std::ranges::for_each(files_, add_macros);
}

std::vector<Tokens> Outline::sequences() const {
    std::vector<Tokens> all = options_.sequences();
    for (const Lexed& file : files_) {
        const std::vector<Tokens> own = file.sequences();
        all.insert(all.end(), own.begin(), own.end());
    }
    return all;
}

bool Outline::takes_arguments(std::string_view macro) const {
    const auto [first, last] = macros_.equal_range(macro);
    return std::any_of(first, last,
                       [](const auto& entry) { return entry.second->has_parameters(); });
}

std::vector<const Directive*> Outline::definitions_of(std::string_view macro) const {
    std::vector<const Directive*> found;
    for (auto [entry, last] = macros_.equal_range(macro); entry != last; ++entry) {
        found.push_back(entry->second);
    }
    return found;
}

bool Outline::is_an_option(std::string_view macro) const {
    return std::ranges::any_of(options_.directives, [&](const Directive& directive) {
        return token_at(directive.tokens, 1) == macro;
    });
}

std::unordered_set<std::string_view>
Outline::spellings_of(std::initializer_list<std::string_view> words) const {
    std::unordered_multimap<std::string_view, std::string_view> users;
    for (const auto& [name, macro] : macros_) {
        for (const Token& token : macro->body()) {
            if (token.is_word()) {
                users.emplace(token.text, name);
            }
        }
    }
    std::unordered_set<std::string_view> spellings(words);
    for (std::vector<std::string_view> pending(words); !pending.empty();) {
        auto [user, last] = users.equal_range(pending.back());
        for (pending.pop_back(); user != last; ++user) {
            if (spellings.insert(user->second).second) {
                pending.push_back(user->second);
            }
        }
    }
    return spellings;
}

} // namespace clsched::work
