#include "work/splicing.hpp"

#include "work/lexing.hpp"
#include "work/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

namespace clsched::work {
namespace {

/// An unguarded file that includes itself does so in a branch that its inner copy skips.
constexpr unsigned most_copies_open = 2;

bool is_pragma_once(const Directive& directive) {
    return directive.name() == "pragma" && token_at(directive.tokens, 1) == "once";
}

/// Whether all of it lies in one `#ifndef X`, which starts with `#define X`.
bool has_guard(const Lexed& file) {
    const std::vector<Directive>& lines = file.directives;
    // The first is the `#line` that names the file.
    return lines.size() > 3 && lines[1].name() == "ifndef" && lines[2].defines_a_macro() &&
           token_at(lines[1].tokens, 1) == lines[2].tokens[1].text &&
           lines.back().name() == "endif" && file.code.front().branch_end == file.code.size() - 1;
}

class Splicer {
public:
    explicit Splicer(std::span<const std::string> texts)
        : files_(texts.begin(), texts.end()), states_(texts.size()) {
        for (std::size_t i = 1; i < texts.size(); ++i) {
            indices_['"' + header_name(i) + '"'] = i;
        }
    }

    // NOLINTNEXTLINE(misc-no-recursion): includes nest, to a checked depth.
    void add(std::size_t index, bool certain) {
        const Lexed& file = files_[index];
        State& state = states_[index];
        const bool once = std::ranges::any_of(file.directives, is_pragma_once);
        const bool guarded = has_guard(file);
        if ((once || guarded) && (state.included || state.open > 0)) {
            return;
        }
        if (state.open == most_copies_open) {
            text += "#error a header includes itself too often to be given as one text\n";
            return;
        }
        if (text.size() > largest_source) {
            throw std::length_error(
                "its headers are too large to be given to a compiler as one text");
        }
        state.included |= certain;
        ++state.open;
        text +=
            once ? fmt::format("#ifndef CLSCHED_ONCE_{0}\n#define CLSCHED_ONCE_{0}\n", index) : "";
        copy(file, certain, guarded ? -1 : 0);
        text += once ? "\n#endif\n" : "\n";
        --state.open;
    }

    std::string text;

private:
    struct State {
        bool included = false;
        unsigned open = 0;
    };

    // NOLINTNEXTLINE(misc-no-recursion)
    void copy(const Lexed& file, bool certain, int conditions) {
        std::size_t copied = 0;
        std::size_t line = 0;
        std::string_view name;
        bool named = false;
        for (const Directive& directive : file.directives) {
            const std::size_t end = file.position_of(directive.text) + directive.text.size();
            const std::string_view part = file.text.substr(copied, end - copied);
            copied = end;
            line += static_cast<std::size_t>(std::ranges::count(part, '\n'));
            // The first `#line` with a name is the file's own, even after a prelude.
            if (directive.name() == "line" && directive.tokens.size() == 3 &&
                !std::exchange(named, true)) {
                name = directive.tokens[2].text;
                line = 0;
            }
            conditions += static_cast<int>(directive.name().starts_with("if")) -
                          static_cast<int>(directive.name() == "endif");
            const auto header = indices_.find(token_at(directive.tokens, 1).text);
            const bool includes = directive.name() == "include" && header != indices_.end();
            text += part.substr(
                0,
                part.size() - (includes || is_pragma_once(directive) ? directive.text.size() : 0));
            if (includes) {
                text += '\n';
                add(header->second, certain && conditions <= 0);
            }
            // The preprocessor skips the `#line`s of a false branch, but counts its lines.
            if (named &&
                (includes || directive.name() == "endif" || directive.name().starts_with("el"))) {
                text += fmt::format("\n#line {} {}", line + 1, name);
            }
        }
        text += file.text.substr(copied);
    }

    std::vector<Lexed> files_;
    std::vector<State> states_;
    std::map<std::string, std::size_t, std::less<>> indices_;
};

} // namespace

std::string splice(std::span<const std::string> files) {
    Splicer splicer(files);
    splicer.add(0, true);
    return std::move(splicer.text);
}

} // namespace clsched::work
