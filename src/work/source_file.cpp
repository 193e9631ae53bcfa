#include "work/source_file.hpp"

#include "support/text.hpp"
#include "work/build_options.hpp"
#include "work/lexing.hpp"
#include "work/variables.hpp"

#include <clsched/error.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <map>
#include <optional>
#include <vector>

namespace clsched::work {
namespace {

namespace fs = std::filesystem;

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

/// Reads each file that some `#include` may name, once, by the rules of a C compiler.
class Headers {
public:
    /// `folder` is that of the main text, if it has one.
    Headers(std::string main, std::optional<fs::path> folder, const BuildOptions& options) {
        for (const std::string& name : options.folders) {
            search_.push_back(to_path(name));
        }
        if (folder) {
            search_.push_back(*folder);
        }
        files_.push_back({std::move(main), {}, std::move(folder), {}});
        std::size_t scanned = 0;
        for (std::size_t searched = 0; searched < files_.size(); ++searched) {
            for (; scanned < files_.size(); ++scanned) {
                scan(files_[scanned]);
            }
            if (!all_known_) {
                read_named_files(Lexed(files_[searched].text), files_[searched]);
            }
            if (!all_known_ && searched == 0) {
                read_named_files(Lexed(options.definitions), files_.front());
            }
        }
    }

    /// Otherwise only the driver can tell which files are included, as when a macro names one.
    [[nodiscard]] bool are_all_known() const { return all_known_; }

    [[nodiscard]] std::vector<std::string> texts() const {
        std::vector<std::string> texts;
        texts.reserve(files_.size());
        for (const File& file : files_) {
            texts.push_back(with_includes(
                file, [](std::size_t index) { return '"' + header_name(index) + '"'; }));
        }
        return texts;
    }

    /// For a driver that reads the user's own files. It does not know where the text came from.
    [[nodiscard]] std::string main_with_paths() const {
        return with_includes(files_.front(), [&](std::size_t index) {
            const std::string path = display(files_[index].path);
            return path.find('"') == std::string::npos ? '"' + path + '"' : '<' + path + '>';
        });
    }

private:
    struct Include {
        /// Of the name, with its quotes.
        std::size_t position = 0;
        std::size_t length = 0;
        std::size_t file = 0;
    };

    struct File {
        std::string text;
        fs::path path;
        std::optional<fs::path> folder;
        std::vector<Include> includes;
    };

    static fs::path to_path(std::string_view name) {
        return std::u8string(name.begin(), name.end());
    }

    static std::string with_includes(const File& file, const auto& name_of) {
        Edits edits;
        for (const Include& include : file.includes) {
            edits.replace(include.position, include.length, name_of(include.file));
        }
        return edits.apply(file.text);
    }

    void scan(File& file) {
        const Lexed lexed(file.text);
        for (const Directive& directive : lexed.directives) {
            all_known_ &= directive.name() != "include_next" && directive.name() != "import" &&
                          std::ranges::none_of(directive.tokens, [](const Token& token) {
                              return token.text.starts_with("__has_include");
                          });
            if (directive.name() != "include" || directive.tokens.size() < 2) {
                continue;
            }
            const std::size_t open = lexed.position_of(directive.tokens[1].text);
            const bool quoted = file.text[open] == '"';
            const std::size_t close = file.text.find_first_of(quoted ? "\"\n" : ">\n", open + 1);
            if ((!quoted && file.text[open] != '<') || file.text[close] == '\n') {
                all_known_ = false;
            } else if (const auto path = find(
                           to_path(std::string_view(file.text).substr(open + 1, close - open - 1)),
                           file, quoted)) {
                file.includes.push_back({open, close + 1 - open, index_of(*path)});
            }
        }
    }

    /// Reads whatever file a directive could mean. Only the driver will include it, but the
    /// variables in it must be known.
    void read_named_files(const Lexed& lexed, const File& from) {
        const auto read = [&](std::string name) {
            std::erase_if(name, [](char c) { return c == '"' || c == '<' || c == '>'; });
            const fs::path path = find(to_path(name), from, true).value_or(to_path(name));
            std::error_code ignored;
            if (name.find('.') != std::string::npos && fs::is_regular_file(path, ignored)) {
                index_of(path);
            }
        };
        for (const Directive& directive : lexed.directives) {
            const bool includes = directive.name().starts_with("include");
            if (!includes && !directive.defines_a_macro()) {
                continue;
            }
            // A name without quotes is several tokens, which a macro may turn into a string.
            std::string name;
            for (const Token& token :
                 includes ? Tokens(directive.tokens).subspan(1) : directive.body()) {
                if (token == "(" || token == ")" || token == ",") {
                    read(std::exchange(name, {}));
                } else {
                    name += token.text;
                }
            }
            read(name);
        }
    }

    /// A name that is found nowhere is the driver's own header, or in a branch for the host.
    std::optional<fs::path> find(const fs::path& name, const File& from, bool quoted) {
        std::vector<fs::path> folders = search_;
        if (from.folder) {
            folders.insert(quoted ? folders.begin() : folders.end(), *from.folder);
        }
        std::error_code ignored;
        const auto found = std::ranges::find_if(folders, [&](const fs::path& folder) {
            return fs::is_regular_file(folder / name, ignored);
        });
        // Some drivers look in the current folder too, and some of those look there first.
        if (fs::is_regular_file(name, ignored) && name.is_relative() &&
            (found == folders.end() ||
             (!from.folder && !fs::equivalent(name, *found / name, ignored)))) {
            all_known_ = false;
            return std::nullopt;
        }
        if (found == folders.end()) {
            return fs::is_regular_file(name, ignored) ? std::optional(name) : std::nullopt;
        }
        return *found / name;
    }

    std::size_t index_of(const fs::path& path) {
        std::error_code ignored;
        const auto [entry, is_new] =
            indices_.try_emplace(fs::weakly_canonical(path, ignored), files_.size());
        if (is_new) {
            std::string text = line_directive(1, display(path));
            try {
                text += read_text(path);
            } catch (const Error& error) {
                // It only matters if the preprocessor gets there.
                text += "#error " + boost::replace_all_copy(std::string(error.what()), "\n", " ") +
                        " \n";
            }
            bytes_ += text.size();
            if (bytes_ > largest_source) {
                refuse(path, "with it, the program's headers pass the limit of " +
                                 describe_bytes(largest_source));
            }
            files_.push_back(
                {std::move(text), fs::absolute(path, ignored), path.parent_path(), {}});
        }
        return entry->second;
    }

    std::vector<fs::path> search_;
    /// Not a vector, since a file is being scanned while others are added.
    std::deque<File> files_;
    std::map<fs::path, std::size_t> indices_;
    std::size_t bytes_ = 0;
    bool all_known_ = true;
};

} // namespace

Source assemble(MainText main, std::string options) {
    auto& [text, folder, name] = main;
    if (options.find('\0') != std::string::npos) {
        throw Error(errc::invalid_argument,
                    fmt::format("the build options of {} hold a NUL character", name));
    }
    // Options read from a file end in a line break, which some drivers take as part of a word.
    std::ranges::replace_if(
        options, [](char c) { return c == '\r' || c == '\n' || c == '\t'; }, ' ');
    const BuildOptions parsed(options, name);
    const Headers headers(std::move(text), folder, parsed);

    Source source;
    source.files = headers.texts();
    source.hash = boost::hash_value(source.files) ^ std::hash<std::string>{}(options);
    source.options = std::move(options);
    source.name = std::move(name);
    {
        const Outline outline(source.files, parsed.definitions);
        source.variables = writable_variables(outline);
        source.survey = headers.are_all_known() ? survey(outline) : Survey{};
    }
    source.interchangeable = headers.are_all_known() && source.variables.empty();
    source.has_all_files = headers.are_all_known();
    if (!headers.are_all_known()) {
        for (Variable& variable : source.variables) {
            variable.place.reset();
        }
        // NVIDIA's cache would not notice that a header has changed.
        source.files = {fmt::format("// {}\n", source.hash) + headers.main_with_paths()};
        source.folder = folder ? display(fs::absolute(*folder / "")) : "";
    }
    return source;
}

MainText main_text(std::string_view text) {
    const std::string name = "the program";
    return {line_directive(1, "<source>") + clean_text(text, name), std::nullopt, name};
}

MainText read_main_text(const fs::path& path) {
    return {line_directive(1, display(path)) + read_text(path),
            path.has_parent_path() ? path.parent_path() : ".", "'" + display(path) + "'"};
}

} // namespace clsched::work
