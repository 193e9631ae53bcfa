// Reads what each kernel's own text does. All code outside the kernels counts for every one.

#include "work/image.hpp"
#include "work/survey.hpp"

#include <algorithm>
#include <optional>
#include <set>

namespace clsched::work {
namespace {

struct Definition {
    std::string_view name;
    Tokens parameters;
    Tokens body;
};

bool starts_with_any(const Token& token, std::initializer_list<std::string_view> prefixes) {
    return token.is_word() && std::ranges::any_of(prefixes, [&](std::string_view prefix) {
               return token.text.starts_with(prefix);
           });
}

bool is_atomic(const Token& token) {
    return token == "atomic" || token == "atom" || token == "asm" ||
           starts_with_any(token, {"atomic_", "atom_", "__atomic", "__sync_", "__c11_atomic",
                                   "__opencl_atomic", "__asm", "__nvvm_atom", "__builtin_amdgcn"});
}

KernelSurvey read(Tokens tokens) {
    KernelSurvey found{1, false, false, {}, false, {}};
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const bool asks = starts_with_any(tokens[i], {"get_global_", "get_group_", "get_local_",
                                                      "get_num_groups", "get_enqueued_local"}) &&
                          !tokens[i].text.ends_with("linear_id");
        if (asks || tokens[i] == "get_") {
            const bool is_literal =
                token_at(tokens, i + 1) == "(" && token_at(tokens, i + 3) == ")";
            const Token& dimension = token_at(tokens, is_literal ? i + 2 : SIZE_MAX);
            found.dimensions = std::max(found.dimensions, dimension == "1" ? 2U : 1U);
            found.dimensions = dimension == "0" || dimension == "1" ? found.dimensions : 3;
        }
        found.casts_pointers |= (tokens[i] == "*" && token_at(tokens, i + 1) == ")") ||
                                tokens[i] == "char" || tokens[i] == "uchar" ||
                                (tokens[i] == "void" && token_at(tokens, i + 1) == "*");
        found.has_other_atomics |= is_atomic(tokens[i]);
        found.has_volatile |= tokens[i] == "volatile" || tokens[i] == "##";
    }
    return found;
}

void add_to(KernelSurvey& sum, const KernelSurvey& part) {
    sum.dimensions = std::max(sum.dimensions, part.dimensions);
    sum.casts_pointers |= part.casts_pointers;
    sum.has_other_atomics |= part.has_other_atomics;
    sum.has_volatile |= part.has_volatile;
}

/// An empty name for each that is no pointer.
std::vector<std::string_view> pointers_among(Tokens parameters) {
    std::vector<std::string_view> names(1);
    bool is_pointer = false;
    for (const Token& token : parameters) {
        is_pointer |= token == "*";
        if (token == ",") {
            names.emplace_back();
            is_pointer = false;
        } else if (is_pointer && token.is_word()) {
            names.back() = token.text;
        }
    }
    return names;
}

/// The one name that the first argument of the call at `at` points into. Empty if that is unclear.
std::string_view target_of(Tokens body, std::size_t at) {
    if (token_at(body, ++at) != "(") {
        return "";
    }
    ++at;
    if (token_at(body, at) == "(" && token_at(body, skip_brackets(body, at) - 2) == "*") {
        at = skip_brackets(body, at);
    }
    at += token_at(body, at) == "&" ? 1U : 0U;
    const Token& next = token_at(body, at + 1);
    return next == "[" || next == "+" || next == "," || next == ")" ? body[at].text : "";
}

/// Nothing if some atomic's target cannot be told, as when a pointer is moved or copied first.
std::optional<std::vector<bool>> atomic_parameters_of(const Definition& kernel,
                                                      const Outline& outline) {
    const std::vector<std::string_view> pointers = pointers_among(kernel.parameters);
    std::vector<bool> touched(pointers.size());
    std::set<std::string_view> locals;
    const Tokens body = kernel.body;
    for (std::size_t i = 0; i < body.size(); ++i) {
        if ((body[i] == "local" || body[i] == "__local") && token_at(body, i + 2).is_word()) {
            locals.insert(body[i + 2].text);
        }
        const bool is_reassigned =
            token_at(body, i + 1) == "=" && token_at(body, i + 2) != "=" &&
            (token_at(body, i - 1) != "*" || token_at(body, i - 2).is_word());
        if (is_reassigned && std::ranges::count(pointers, body[i].text) > 0) {
            return std::nullopt;
        }
        if (is_atomic(body[i])) {
            const std::string_view target = target_of(body, i);
            const auto parameter = std::ranges::find(pointers, target);
            if (target.empty() || outline.is_macro(target) ||
                (parameter == pointers.end() && !locals.contains(target))) {
                return std::nullopt;
            }
            if (parameter != pointers.end()) {
                touched[static_cast<std::size_t>(parameter - pointers.begin())] = true;
            }
        }
    }
    return touched;
}

/// Whether a const pointer is only ever indexed. C lets a copy of it, or of an element's address,
/// drop the `const` with a mere warning.
bool is_only_indexed(std::string_view name, Tokens body,
                     const std::unordered_set<std::string_view>& suspects) {
    for (std::size_t i = 0; i < body.size(); ++i) {
        std::size_t before = i - 1;
        while (body[i] == name && token_at(body, before) == "(") {
            --before;
        }
        if (suspects.contains(body[i].text) && body[i] != name) {
            return false;
        }
        if (body[i] == name && (token_at(body, i + 1) != "[" || token_at(body, before) == "&")) {
            return false;
        }
    }
    return true;
}

bool has_numbers(Tokens parameter) {
    return std::any_of(parameter.begin(), std::ranges::find(parameter, "*", &Token::text),
                       [](const Token& own) { return builtin_type(own.text).has_value(); });
}

bool is_read_only(Tokens parameter, Tokens body, const Outline& outline) {
    const Tokens type(parameter.begin(), std::ranges::find(parameter, "*", &Token::text));
    const auto has = [&](auto test) { return std::ranges::any_of(type, test); };
    if (has([](const Token& own) { return own == "constant" || own == "__constant"; })) {
        return true;
    }
    if (has([&](const Token& own) { return outline.is_macro(own.text); })) {
        return false;
    }
    if (has([](const Token& own) { return !image_type_in(own.text).empty(); })) {
        return !has([](const Token& own) { return own.text.find("write") != std::string::npos; });
    }
    // A struct's member could be an array, which is an address too.
    const std::string_view name = parameter.back().text;
    std::unordered_set<std::string_view> suspects = outline.spellings_of({name});
    for (const Token& token : body) {
        for (const Directive* macro : outline.definitions_of(token.text)) {
            if (std::ranges::any_of(macro->body(), [&](const Token& own) {
                    return own == "&" || own == "##" || outline.is_macro(own.text);
                })) {
                suspects.insert(token.text);
            }
        }
    }
    return has([](const Token& own) { return own == "const"; }) && has_numbers(parameter) &&
           is_only_indexed(name, body, suspects);
}

std::vector<KernelSurvey::Parameter> parameters_of(const Definition& kernel,
                                                   const Outline& outline) {
    std::vector<KernelSurvey::Parameter> found;
    for (Tokens rest = kernel.parameters; !rest.empty();) {
        const Tokens own(rest.begin(), std::ranges::find(rest, ",", &Token::text));
        if (own.empty() || std::ranges::any_of(own, &Token::is_directive)) {
            return {};
        }
        found.push_back({is_read_only(own, kernel.body, outline), has_numbers(own)});
        rest = rest.subspan(std::min(own.size() + 1, rest.size()));
    }
    return found;
}

/// The kernel whose keyword is at `at`, if it is written out plainly.
std::optional<Definition> definition_at(Tokens code, std::size_t at) {
    if (code[at].depth > 0 || (code[at] != "kernel" && code[at] != "__kernel")) {
        return std::nullopt;
    }
    at = skip_attributes(code, at + 1);
    const std::size_t name = skip_attributes(code, at + 1);
    if (token_at(code, at) != "void" || token_at(code, name + 1) != "(") {
        return std::nullopt;
    }
    const std::size_t past = skip_brackets(code, name + 1);
    const std::size_t open = skip_attributes(code, past);
    if (token_at(code, open) != "{") {
        return std::nullopt;
    }
    const Tokens rest = code.subspan(open + 1);
    const auto close = std::ranges::find(rest, 0, &Token::depth);
    return Definition{
        code[name].text, code.subspan(name + 2, past - name - 3), {rest.begin(), close}};
}

} // namespace

void survey_kernels(const Outline& outline, Survey& found) {
    KernelSurvey common = read({});
    std::vector<Definition> kernels;
    for (const Tokens tokens : outline.sequences()) {
        const bool is_code = std::ranges::any_of(
            outline.files(), [&](const Lexed& file) { return file.code.data() == tokens.data(); });
        std::size_t unread = 0;
        for (std::size_t i = 0; is_code && i < tokens.size(); ++i) {
            if (const std::optional<Definition> kernel = definition_at(tokens, i)) {
                add_to(common, read(tokens.subspan(unread, i - unread)));
                kernels.push_back(*kernel);
                i = unread = static_cast<std::size_t>(kernel->body.data() - tokens.data()) +
                             kernel->body.size();
            }
        }
        add_to(common, read(tokens.subspan(unread)));
    }
    found.any_kernel = common;
    std::map<std::string_view, unsigned> definitions;
    for (const Definition& kernel : kernels) {
        add_to(found.any_kernel, read(kernel.body));
        found.any_kernel.has_volatile |= read(kernel.parameters).has_volatile;
        ++definitions[kernel.name];
    }
    // A kernel that is called brings its own text along.
    const auto is_a_kernel = [&](const Token& token) { return definitions.contains(token.text); };
    std::size_t mentions = 0;
    for (const Tokens tokens : outline.sequences()) {
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            mentions += is_a_kernel(tokens[i]) && token_at(tokens, i + 1) == "(" ? 1U : 0U;
        }
    }
    for (const Definition& kernel : mentions == kernels.size() ? kernels : decltype(kernels)()) {
        if (definitions[kernel.name] > 1 || outline.is_macro(kernel.name)) {
            continue;
        }
        KernelSurvey own = read(kernel.body);
        if (auto touched =
                own.has_other_atomics ? atomic_parameters_of(kernel, outline) : std::nullopt) {
            own.has_other_atomics = false;
            own.atomic_parameters = std::move(*touched);
        }
        add_to(own, common);
        own.has_volatile |= std::ranges::count(kernel.parameters, "volatile", &Token::text) > 0;
        own.parameters = parameters_of(kernel, outline);
        found.kernels.emplace(kernel.name, std::move(own));
    }
}

} // namespace clsched::work
