#include "work/structs.hpp"

#include <algorithm>

namespace clsched::work {
namespace {

/// Each costs the compiler a few empty kernels.
constexpr std::size_t most_members = 48;
constexpr std::size_t deepest_nesting = 12;

/// The type whose name ends at `last`.
std::string type_ending_at(Tokens tokens, std::size_t last) {
    const Token& before = token_at(tokens, last - 1);
    const std::string name(token_at(tokens, last).text);
    return before == "struct" || before == "union" ? std::string(before.text) + ' ' + name : name;
}

} // namespace

Structs::Structs(const Outline& outline) : outline_(outline) {
    for (std::size_t file = 0; file < outline.files().size(); ++file) {
        read_file(file);
    }
    macros_make_structs_ = outline.spellings_of({"struct", "union"}).size() > 2;
}

void Structs::read_file(std::size_t file) {
    const Tokens code = outline_.files()[file].code;
    bool is_typedef = false;
    bool is_template = false;
    for (std::size_t at = 0; at < code.size(); ++at) {
        const Token& token = code[at];
        if (token == "struct" || token == "union" || token == "class") {
            const std::size_t tag = skip_attributes(code, at + 1);
            if (token_at(code, tag + 1) != ";" && !token_at(code, tag + 1).is_word() &&
                token_at(code, tag + 1) != "*") {
                defined_.insert(std::string(token.text) + ' ' +
                                std::string(token_at(code, tag).text));
            }
        }
        if (token.depth > 0) {
            continue;
        }
        if (token == "struct" && !is_template) {
            read_struct(file, at, is_typedef);
        } else if (token == ";" && is_typedef && token_at(code, at - 1).is_word() &&
                   token_at(code, at - 2).is_word()) {
            parts_.emplace(
                code[at - 1].text,
                Part{type_ending_at(code, at - 2), {}, 0, outline_.place_of(file, code[at - 1])});
        }
        is_typedef = token != ";" && (is_typedef || token == "typedef");
        is_template = token != ";" && token != "}" && (is_template || token == "template");
    }
}

void Structs::read_struct(std::size_t file, std::size_t keyword, bool is_typedef) {
    const Tokens code = outline_.files()[file].code;
    const std::size_t tag = skip_attributes(code, keyword + 1);
    const bool has_tag = token_at(code, tag).is_word();
    const std::size_t open = tag + (has_tag ? 1 : 0);
    if (token_at(code, open) != "{") {
        return;
    }
    const std::size_t end = skip_brackets(code, open);
    const Place place = outline_.place_of(file, code[keyword]);
    // A name that no program has, which the tag and the typedef then stand for.
    const std::string own = std::to_string(file) + ':' + std::to_string(keyword);
    if (has_tag) {
        parts_.emplace("struct " + std::string(code[tag].text), Part{own, {}, 0, place});
    }
    const std::size_t name = skip_attributes(code, end);
    const Token& after = token_at(code, skip_attributes(code, name + 1));
    const bool is_named =
        is_typedef && token_at(code, name).is_word() && (after == ";" || after == ",");
    if (is_named) {
        parts_.emplace(code[name].text, Part{own, {}, 0, place});
    }
    // In C++ a tag is a type's name too.
    if (has_tag && !is_typedef) {
        parts_.emplace(code[tag].text, Part{own, {}, 0, place});
    }
    for (std::size_t first = open + 1, at = first;
         at + 1 < end && code[at] != "private" && code[at] != "protected";) {
        const bool ends = code[at] == ";" || code[at].is_directive();
        if (code[at] == ";") {
            read_members(file, code.subspan(first, at - first), own);
        }
        at = code[at] == "{" ? skip_brackets(code, at) : at + 1;
        first = ends ? at : first;
    }
}

/// One declaration, without its semicolon.
void Structs::read_members(std::size_t file, Tokens declaration, const std::string& owner) {
    std::vector<Part> members;
    std::string type;
    for (std::size_t at = skip_attributes(declaration, 0); at < declaration.size();) {
        const Token& token = declaration[at];
        if ((!token.is_word() && token != ",") || token == "static" || token == "typedef" ||
            token == "using") {
            return;
        }
        std::size_t next = skip_attributes(declaration, at + 1);
        std::size_t rank = 0;
        for (; token_at(declaration, next) == "[" && token_at(declaration, next + 1) != "]";
             ++rank) {
            next = skip_attributes(declaration, skip_brackets(declaration, next));
        }
        if (token.is_word() && next < declaration.size() && declaration[next] != ",") {
            type = type_ending_at(declaration, at);
        } else if (token.is_word() && !type.empty() && !outline_.is_macro(token.text)) {
            members.push_back({type, token.text, rank, outline_.place_of(file, token)});
        }
        at = next;
    }
    for (Part& member : members) {
        parts_.emplace(owner, std::move(member));
    }
}

std::vector<Structs::Member> Structs::members_of(const std::string& type) const {
    std::vector<Member> members;
    collect(type, {}, members);
    return members;
}

// NOLINTNEXTLINE(misc-no-recursion): structs nest, to a checked depth.
void Structs::collect(const std::string& type, const Member& outer,
                      std::vector<Member>& members) const {
    for (auto [entry, last] = parts_.equal_range(type); entry != last; ++entry) {
        const Part& part = entry->second;
        if (members.size() == most_members || outer.declarations.size() == deepest_nesting ||
            std::ranges::count(outer.declarations, part.place) > 0) {
            continue;
        }
        Member member = outer;
        member.declarations.push_back(part.place);
        if (!part.name.empty()) {
            member.path = member.whole =
                outer.path + (outer.path.empty() ? "" : ".") + std::string(part.name);
            for (std::size_t i = 0; i < part.rank; ++i) {
                member.path += "[0]";
            }
            members.push_back(member);
        }
        if (!outline_.is_macro(part.type)) {
            collect(part.type, member, members);
        }
    }
}

bool Structs::is_incomplete(std::string type) const {
    for (std::size_t i = 0;
         i < deepest_nesting && !type.starts_with("struct ") && parts_.count(type) == 1; ++i) {
        type = parts_.find(type)->second.type;
    }
    return type == "void" || ((type.starts_with("struct ") || type.starts_with("union ")) &&
                              !defined_.contains(type) && !macros_make_structs_);
}

} // namespace clsched::work
