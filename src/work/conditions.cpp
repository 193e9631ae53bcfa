#include "work/conditions.hpp"

#include <algorithm>
#include <cctype>
#include <memory>

namespace clsched::work {
namespace {

bool has_prefix(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
}

/// The language and the build options decide these alike on every driver.
bool is_standard(std::string_view name) {
    return has_prefix(name,
                      {"M_", "FLT_", "DBL_", "HALF_", "HUGE_VAL", "CLK_", "CHAR_", "SCHAR_M",
                       "UCHAR_M", "SHRT_M", "USHRT_M", "INT_M", "UINT_M", "LONG_M", "ULONG_M"}) ||
           is_among(name, {"MAXFLOAT", "INFINITY", "NAN", "NULL", "true", "false", "__LINE__",
                           "__FILE__", "__COUNTER__", "__func__", "__VA_ARGS__", "__VA_OPT__",
                           "__ENDIAN_LITTLE__", "__FAST_RELAXED_MATH__", "__cplusplus"});
}

/// Drivers also have macros named after built-in functions, which are in lower case.
bool may_be_a_drivers(std::string_view name) {
    return (std::islower(static_cast<unsigned char>(name.front())) != 0 ||
            has_prefix(name, {"_", "CL_", "FP_", "POCL", "LLVM_", "CLANG_", "NV_", "AMD_OCL",
                              "INTEL_OCL", "MAX_WORK", "ENABLE_CONFORMANCE", "CONSTANT_AS"})) &&
           !has_prefix(name, {"__CUDA", "__HIP", "_MSC_", "__METAL"});
}

bool opens(const Directive& directive) {
    return directive.name().starts_with("if");
}

bool tests(const Directive& directive) {
    return opens(directive) || directive.name().starts_with("elif");
}

bool changes_nothing(const Directive& directive) {
    return tests(directive) || is_among(directive.name(), {"else", "endif", "error", "warning"}) ||
           (directive.name() == "pragma" && token_at(directive.tokens, 2) == "EXTENSION");
}

/// The `#endif` of the conditional that opens at `first`, if nothing in that matters.
std::optional<std::size_t> idle_end(const Lexed& file, std::size_t first) {
    const char* start = file.directives[first].text.data();
    auto code = std::ranges::upper_bound(file.code, start, {},
                                         [](const Token& token) { return token.text.data(); });
    int depth = 0;
    for (std::size_t i = first; i < file.directives.size(); ++i) {
        const Directive& directive = file.directives[i];
        for (; code != file.code.end() && code->text.data() < directive.text.data(); ++code) {
            if (!code->is_directive()) {
                return std::nullopt;
            }
        }
        if (!changes_nothing(directive)) {
            return std::nullopt;
        }
        depth += static_cast<int>(opens(directive)) - static_cast<int>(directive.name() == "endif");
        if (depth == 0) {
            return i;
        }
    }
    return std::nullopt;
}

class Reader {
public:
    Reader(const Outline& outline, Conditions& found) : outline_(outline), found_(found) {}

    void read(std::size_t index) {
        const Lexed& file = outline_.files()[index];
        for (std::size_t i = 0; i < file.directives.size(); ++i) {
            const Directive& directive = file.directives[i];
            if (!tests(directive) || directive.tokens.size() < 2) {
                continue;
            }
            if (const auto end = opens(directive) ? idle_end(file, i) : std::nullopt) {
                const std::string_view last = file.directives[*end].text;
                found_.idle.push_back(
                    {index,
                     {std::to_address(directive.text.begin()), std::to_address(last.end())}});
                i = *end;
            } else if (directive.name().ends_with("def")) {
                add_tested(directive.tokens[1].text);
            } else {
                add_condition(index, Tokens(directive.tokens).subspan(1));
            }
        }
    }

private:
    /// Headers' guards often have reserved names.
    [[nodiscard]] bool is_a_guard(std::string_view name) const {
        const std::size_t end = name.find_last_not_of('_') + 1;
        const std::string_view last = name.substr(0, end).substr(name.rfind('_', end - 1) + 1);
        return outline_.is_macro(name) &&
               is_among(last, {"H", "h", "CL", "cl", "HPP", "CLH", "INCLUDED"});
    }

    void add_tested(std::string_view name) {
        if (!is_standard(name) && !outline_.is_an_option(name) &&
            !is_among(name, {"__OPENCL_VERSION__", "__OPENCL_C_VERSION__"})) {
            (may_be_a_drivers(name) && !is_a_guard(name) ? found_.drivers_names : found_.own_names)
                .insert(name);
        }
    }

    void add_condition(std::size_t file, Tokens tokens) {
        std::vector<std::string_view> tested;
        std::set<std::string_view> used;
        bool is_open = false;
        bool expands = false;
        for (std::vector<Tokens> unread{tokens}; !unread.empty();) {
            const Tokens own = unread.back();
            unread.pop_back();
            for (std::size_t i = 0; i < own.size(); ++i) {
                const std::string_view word = own[i].text;
                is_open |= word == "##";
                if (word == "defined") {
                    i += token_at(own, i + 1) == "(" ? 2U : 1U;
                    tested.push_back(token_at(own, i).text);
                } else if (own[i].is_word() && !is_standard(word) && used.insert(word).second) {
                    expands |= outline_.is_macro(word);
                    is_open |= may_be_a_drivers(word) && !outline_.is_an_option(word);
                    tested.push_back(word);
                    for (const Directive* definition : outline_.definitions_of(word)) {
                        unread.push_back(definition->body());
                    }
                }
            }
        }
        std::erase(tested, "");
        if (!is_open) {
            std::ranges::for_each(tested, [&](std::string_view name) { add_tested(name); });
            return;
        }
        const std::string_view text(std::to_address(tokens.front().text.begin()),
                                    std::to_address(tokens.back().text.end()));
        // Equal texts have equal values, unless a macro may have changed in between.
        const bool may_differ = expands || std::ranges::any_of(tested, [&](std::string_view name) {
                                    return outline_.is_macro(name);
                                });
        found_.open[std::string(text) + (may_differ ? std::to_string(found_.open.size()) : "")]
            .push_back({file, text});
    }

    const Outline& outline_;
    Conditions& found_;
};

} // namespace

Conditions::Conditions(const Outline& outline) {
    for (std::size_t file = 0; file < outline.files().size(); ++file) {
        Reader(outline, *this).read(file);
    }
    for (const Tokens tokens : outline.sequences()) {
        for (const Token& token : tokens) {
            const std::string_view word = token.text;
            if (token.is_word() && word.starts_with("__") &&
                (word.ends_with("__") || has_prefix(word, {"__clang", "__has_", "__is_"})) &&
                !is_standard(word) && !outline.is_an_option(word)) {
                reserved.insert(word);
            }
        }
    }
}

} // namespace clsched::work
