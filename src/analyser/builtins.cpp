#include "analyser/builtins.hpp"

#include <array>
#include <charconv>

namespace clsched::analyser {
namespace {

bool skip(std::string_view& text, std::string_view prefix) {
    const bool is_there = text.starts_with(prefix);
    text.remove_prefix(is_there ? prefix.size() : 0);
    return is_there;
}

std::size_t take_number(std::string_view& text) {
    std::size_t number = 0;
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr -
                       text.data());
    return number;
}

std::string_view take_name(std::string_view& text) {
    const std::size_t length = take_number(text);
    const std::string_view name = text.substr(0, length);
    text.remove_prefix(name.size());
    return name;
}

unsigned dimensions_of(std::string_view type) {
    constexpr std::array<std::pair<std::string_view, unsigned>, 5> images{{{"ocl_image1d", 1},
                                                                           {"ocl_image1d_array", 2},
                                                                           {"ocl_image2d", 2},
                                                                           {"ocl_image2d_array", 3},
                                                                           {"ocl_image3d", 3}}};
    for (const auto& [name, dimensions] : images) {
        // The rest is the access qualifier, as in "_ro".
        if (type.starts_with(name) && type.size() == name.size() + 3) {
            return dimensions;
        }
    }
    return 0;
}

} // namespace

Builtin builtin_in(const Llvm& llvm, Value call) {
    Value function = llvm.as_function(llvm.callee(call));
    if (function == nullptr || llvm.is_declaration(function) == 0) {
        return {};
    }
    std::string_view text = llvm.name_of(function);
    if (!skip(text, "_Z")) {
        return {text};
    }
    Builtin builtin{take_name(text)};
    while (skip(text, "P") || skip(text, "V") || skip(text, "K") ||
           (skip(text, "U") && !take_name(text).empty())) {
    }
    if (skip(text, "Dv")) {
        builtin.lanes = static_cast<std::int64_t>(take_number(text));
        skip(text, "_");
    }
    // Signed and unsigned take turns, by rising size.
    constexpr std::string_view integers = "chstijlm";
    const char code = text.empty() ? ' ' : text.front();
    if (const std::size_t at = integers.find(code == 'a' ? 'c' : code); at < integers.size()) {
        builtin.is_integer = true;
        builtin.is_signed = at % 2 == 0;
        builtin.scalar_size = std::int64_t{1} << (at / 2);
    } else if (code == 'f' || code == 'd') {
        builtin.scalar_size = code == 'f' ? 4 : 8;
    } else if (text.starts_with("Dh")) {
        builtin.scalar_size = 2;
    } else {
        builtin.image_dimensions = dimensions_of(take_name(text));
    }
    return builtin;
}

} // namespace clsched::analyser
