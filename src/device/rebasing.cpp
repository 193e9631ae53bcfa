#include "device/rebasing.hpp"

#include "work/lexing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace clsched::device {
namespace {

using work::Parameter;
using work::Signature;
using work::Space;

constexpr std::size_t npos = std::string_view::npos;

/// Text to insert, by its position in the original.
using Insertions = std::multimap<std::size_t, std::string>;

const char* space_of(const Parameter& parameter) {
    return parameter.space == Space::constant ? "__constant" : "__global";
}

std::string offsets_parameter(const Signature& kernel) {
    return fmt::format("clsched_offsets_{} clsched_offsets CLSCHED_RECEIPTS", buffer_count(kernel));
}

/// `void*` converts to whatever the parameter points to, which may have no name that can be spelt.
std::string moved(const Parameter& parameter, const std::string& pointer, std::size_t number) {
    return fmt::format("({0} void*)(({0} char*){1} + clsched_offsets.clsched_at[{2}])",
                       space_of(parameter), pointer, number);
}

std::size_t skip_blanks(std::string_view code, std::size_t at) {
    return std::min(code.find_first_not_of(" \t\n\\", at), code.size());
}

bool is_at(std::string_view code, std::size_t at, std::string_view text) {
    return at < code.size() && code.substr(at).starts_with(text);
}

/// The parenthesis that closes the one at `open`.
std::size_t closing(std::string_view code, std::size_t open) {
    int depth = 0;
    for (std::size_t at = open; at < code.size(); ++at) {
        depth += static_cast<int>(code[at] == '(') - static_cast<int>(code[at] == ')');
        if (depth == 0) {
            return at;
        }
    }
    return npos;
}

std::size_t skip_attributes(std::string_view code, std::size_t at) {
    constexpr std::string_view attribute = "__attribute__";
    at = skip_blanks(code, at);
    while (is_at(code, at, attribute)) {
        const std::size_t close = closing(code, skip_blanks(code, at + attribute.size()));
        at = close == npos ? code.size() : skip_blanks(code, close + 1);
    }
    return at;
}

/// Renames the buffer parameters, and opens the body by declaring their old names.
void edit_definition(std::string_view code, const Signature& kernel, std::size_t open,
                     std::size_t close, std::size_t body, Insertions& insertions) {
    const std::string_view list = code.substr(0, close + 1);
    std::string declarations = " CLSCHED_SIGN";
    std::size_t number = 0;
    for (const Parameter& parameter : kernel.parameters) {
        if (!parameter.is_buffer()) {
            continue;
        }
        for (std::size_t at = work::find_word(list, parameter.name, open); at != npos;
             at = work::find_word(list, parameter.name, at + parameter.name.size())) {
            // Otherwise it is a type of the same name, as in `struct cell* cell`.
            const std::size_t next = skip_attributes(list, at + parameter.name.size());
            if (next < list.size() && std::string_view(",)[#").find(list[next]) != npos) {
                insertions.emplace(at, "clsched_base_");
            }
        }
        const std::string base = "clsched_base_" + parameter.name;
        declarations += fmt::format(" __typeof__({0}) {1} = {2}; (void){1};", base, parameter.name,
                                    moved(parameter, base, number++));
    }
    insertions.emplace(body + 1, declarations);
}

void edit_kernel(std::string_view code, const Signature& kernel, std::size_t name_end,
                 bool after_void, Insertions& insertions) {
    const std::size_t open = skip_blanks(code, name_end);
    const std::size_t close = is_at(code, open, "(") ? closing(code, open) : npos;
    if (close == npos) {
        return;
    }
    const std::size_t next = skip_attributes(code, close + 1);
    const bool definition = is_at(code, next, "{");
    if (definition) {
        edit_definition(code, kernel, open, close, next, insertions);
    }
    if (definition || (after_void && is_at(code, next, ";"))) {
        insertions.emplace(close, ", " + offsets_parameter(kernel));
    }
}

} // namespace

std::size_t buffer_count(const Signature& kernel) {
    return static_cast<std::size_t>(
        std::ranges::count_if(kernel.parameters, &Parameter::is_buffer));
}

std::string offset_types(std::span<const Signature> kernels) {
    std::set<std::size_t> counts;
    for (const Signature& kernel : kernels) {
        counts.insert(buffer_count(kernel));
    }
    counts.erase(0);
    std::string text;
    for (const std::size_t count : counts) {
        text +=
            fmt::format("typedef struct {{ long clsched_at[{0}]; }} clsched_offsets_{0};\n", count);
    }
    return text;
}

std::string wrapper_name(const Signature& kernel) {
    return "clsched_" + kernel.name + "_entry";
}

std::string wrapper_for(const Signature& kernel) {
    std::string parameters;
    std::string arguments;
    std::size_t position = 0;
    std::size_t number = 0;
    for (const Parameter& parameter : kernel.parameters) {
        const std::string name = fmt::format("clsched_{}", position++);
        arguments += arguments.empty() ? "" : ", ";
        if (parameter.is_buffer()) {
            // `const` and `restrict` are repeated because compilers read them from the entry.
            parameters += fmt::format("{} {}char* {}{}, ", space_of(parameter),
                                      parameter.is_const ? "const " : "",
                                      parameter.is_restrict ? "restrict " : "", name);
            arguments += moved(parameter, name, number++);
        } else if (parameter.space == Space::local) {
            // The driver aligns the memory for the type that it sees here.
            const std::size_t size = parameter.type.size;
            parameters += fmt::format("__local {}* {}, ",
                                      size != 0 && size <= 16 ? "uint4" : "ulong16", name);
            arguments += "(__local void*)" + name;
        } else {
            parameters += fmt::format("{} {}, ", parameter.type_name, name);
            arguments += name;
        }
    }
    const auto& group = kernel.required_group;
    const std::string attribute =
        group[0] == 0 ? ""
                      : fmt::format("__attribute__((reqd_work_group_size({}, {}, {}))) ", group[0],
                                    group[1], group[2]);
    return fmt::format("__kernel {}void {}({}{}) {{ CLSCHED_SIGN {}({}); }}\n", attribute,
                       wrapper_name(kernel), parameters, offsets_parameter(kernel), kernel.name,
                       arguments);
}

std::string edit_in_place(const std::string& text, std::span<const Signature> kernels) {
    std::map<std::string_view, const Signature*> by_name;
    for (const Signature& kernel : kernels) {
        by_name.emplace(kernel.name, &kernel);
    }
    const std::string code = work::blank_comments(text);
    Insertions insertions;
    std::string_view previous;
    for (std::string_view word = work::next_word(code, 0); !word.empty();
         word = work::next_word(code, work::end_of(word, code))) {
        if (const auto kernel = by_name.find(word); kernel != by_name.end()) {
            edit_kernel(code, *kernel->second, work::end_of(word, code), previous == "void",
                        insertions);
        }
        previous = word;
    }
    std::string edited;
    std::size_t copied = 0;
    for (const auto& [at, insertion] : insertions) {
        edited.append(text, copied, at - copied).append(insertion);
        copied = at;
    }
    return edited.append(text, copied);
}

} // namespace clsched::device
