#include "work/source_file.hpp"

#include "support/text.hpp"
#include "work/lexing.hpp"

#include <clsched/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <vector>

namespace clsched::work {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t deepest_include = 200;

std::string display(const fs::path& path) {
    const std::u8string text = path.u8string();
    return {text.begin(), text.end()};
}

[[noreturn]] void refuse(const fs::path& path, const std::string& why) {
    throw Error(errc::invalid_argument,
                fmt::format("cannot read kernel file '{}': {}", display(path), why));
}

std::string read_text(const fs::path& path) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(path, error);
    if (error) {
        refuse(path, error.message());
    }
    if (size > largest_source) {
        refuse(path, "it is larger than the limit of " + describe_bytes(largest_source));
    }
    std::string text(size, '\0');
    if (!std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) {
        refuse(path, std::generic_category().message(errno));
    }
    return clean_text(text, "'" + display(path) + "'");
}

/// The word after a line's `#`, if it is a directive.
std::string_view directive_of(std::string_view code) {
    const std::size_t hash = code.find_first_not_of(" \t");
    return hash != std::string_view::npos && code[hash] == '#' ? next_word(code, hash)
                                                               : std::string_view{};
}

class Splicer {
public:
    explicit Splicer(const fs::path& main) : root_(main.parent_path()) { splice(main); }

    std::string text;
    /// An include names its file through a macro, which only the driver can follow.
    bool has_computed_include = false;

private:
    // NOLINTNEXTLINE(misc-no-recursion): includes nest, to a checked depth.
    void splice(const fs::path& path) {
        const std::string original = read_text(path);
        const fs::path identity = fs::weakly_canonical(path);
        // A file that includes itself, however indirectly, has a guard that makes this a no-op.
        if (std::ranges::find(open_, identity) != open_.end()) {
            return;
        }
        if (open_.size() == deepest_include || text.size() > largest_source) {
            refuse(path, fmt::format("includes nest deeper than {}, or add up to more than {}",
                                     deepest_include, describe_bytes(largest_source)));
        }
        open_.push_back(identity);
        const std::string code = blank_comments(original);
        text += line_directive(1, display(path));
        bool once = false;
        bool spliced = false;
        for (std::size_t at = 0, number = 1; at < code.size(); ++number) {
            const std::size_t length = code.find('\n', at) + 1 - at;
            const std::string_view line = std::string_view(original).substr(at, length);
            const std::string_view line_code = std::string_view(code).substr(at, length);
            const std::string_view directive = directive_of(line_code);
            at += length;

            if (directive == "pragma" && !once &&
                next_word(line_code, end_of(directive, line_code)) == "once") {
                once = true;
                text += fmt::format("#ifndef CLSCHED_ONCE_{0}\n#define CLSCHED_ONCE_{0}\n",
                                    numbers_.emplace(identity, numbers_.size()).first->second);
                text += line_directive(number + 1, display(path));
            } else if (directive == "include" &&
                       include(path, line, line_code, end_of(directive, line_code), number)) {
                spliced = true;
            } else {
                text += line;
                // The preprocessor skips the `#line`s of a false branch, but counts its lines.
                if (spliced &&
                    (directive == "else" || directive == "elif" || directive == "endif") &&
                    !line.ends_with("\\\n")) {
                    text += line_directive(number + 1, display(path));
                }
            }
        }
        text += once ? "\n#endif\n" : "\n";
        open_.pop_back();
    }

    // NOLINTNEXTLINE(misc-no-recursion)
    bool include(const fs::path& from, std::string_view line, std::string_view code,
                 std::size_t after, std::size_t number) {
        const std::size_t open = code.find_first_not_of(" \t", after);
        if (code[open] != '"' && code[open] != '<') {
            has_computed_include = true;
            return false;
        }
        const std::size_t close = line.find(code[open] == '"' ? '"' : '>', open + 1);
        if (close == std::string_view::npos) {
            return false;
        }
        const std::string_view name = line.substr(open + 1, close - open - 1);
        const fs::path relative(std::u8string(name.begin(), name.end()));
        for (const fs::path& folder : {from.parent_path(), root_}) {
            std::error_code ignored;
            if (fs::is_regular_file(folder / relative, ignored)) {
                // Comments may close before the directive, or open after it.
                text += line.substr(0, code.find('#'));
                text += '\n';
                splice(folder / relative);
                text += line_directive(number, display(from));
                text += line.substr(close + 1);
                return true;
            }
        }
        return false;
    }

    fs::path root_;
    std::vector<fs::path> open_;
    std::map<fs::path, std::size_t> numbers_;
};

} // namespace

Source read_source(const fs::path& path, std::string options) {
    Splicer splicer(path);
    const std::string folder = display(fs::absolute(path).parent_path());
    if (splicer.has_computed_include && folder.find_first_of("\"\n") == std::string::npos) {
        const bool spaced = folder.find(' ') != std::string::npos;
        options += spaced ? " -I \"" + folder + '"' : " -I " + folder;
    }
    return make_source(std::move(splicer.text), std::move(options), "'" + display(path) + "'");
}

} // namespace clsched::work
