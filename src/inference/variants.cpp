#include "inference/variants.hpp"

#include "support/tuning.hpp"
#include "work/build_options.hpp"
#include "work/conditions.hpp"
#include "work/splicing.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::inference {
namespace {

std::string set_macro(std::string_view name, bool is_defined) {
    // As itself it changes no code, be it a built-in function's name or a keyword.
    return is_defined ? fmt::format("#ifndef {0}\n#define {0} {0}\n#endif\n", name)
                      : fmt::format("#undef {}\n", name);
}

/// `bits` has one for each of the names, and then for each open condition.
std::string variant(const work::Outline& outline, const work::Conditions& conditions,
                    std::span<const std::string_view> names, std::string head, unsigned bits) {
    const auto next_bit = [&] { return (std::exchange(bits, bits >> 1U) & 1U) != 0; };
    for (const std::string_view name : names) {
        head += set_macro(name, next_bit());
    }
    std::vector<work::Edits> edits(outline.files().size());
    const auto replace = [&](const work::Conditions::Stretch& part, std::string text) {
        text.append(static_cast<std::size_t>(std::ranges::count(part.text, '\n')), '\n');
        edits[part.file].replace(outline.files()[part.file].position_of(part.text),
                                 part.text.size(), std::move(text));
    };
    for (const work::Conditions::Stretch& part : conditions.idle) {
        replace(part, "");
    }
    for (const auto& [text, parts] : conditions.open) {
        const char* value = next_bit() ? " 1" : " 0";
        for (const work::Conditions::Stretch& part : parts) {
            replace(part, value);
        }
    }
    std::vector<std::string> files;
    files.reserve(edits.size());
    for (const work::Edits& own : edits) {
        files.push_back(own.apply(outline.files()[files.size()].text));
    }
    try {
        return head + (files.size() > 1 ? work::splice(files) : files.front());
    } catch (const std::length_error& error) {
        throw NoAnalysis(error.what());
    }
}

} // namespace

KnownMacros known_macros(const Machine& machine) {
    KnownMacros known;
    for (const char* name :
         {"cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics",
          "cl_khr_global_int32_base_atomics", "cl_khr_global_int32_extended_atomics",
          "cl_khr_local_int32_base_atomics", "cl_khr_local_int32_extended_atomics",
          "cl_khr_byte_addressable_store"}) {
        // A driver may define the macro of an extension that it does not list.
        if (!machine.extensions.empty() &&
            std::ranges::all_of(machine.extensions, [&](const std::string& list) {
                return list.find(name) != std::string::npos;
            })) {
            known.insert(name);
        }
    }
    return known;
}

std::vector<std::string> variants_of(const work::Source& source, const KnownMacros& known) {
    if (!source.has_all_files) {
        throw NoAnalysis("only the driver can tell which files it includes");
    }
    const work::Outline outline(source.files,
                                work::BuildOptions(source.options, source.name).definitions);
    const work::Conditions conditions(outline);
    // Code that uses one of these for its value then fails to compile.
    std::string head;
    for (const std::string_view name : conditions.reserved) {
        head += set_macro(name, false);
    }
    for (const char* name : {"__OPENCL_VERSION__", "__OPENCL_C_VERSION__"}) {
        head += set_macro(name, false) + set_macro(name, true);
    }
    for (const std::string_view name : conditions.own_names) {
        head += set_macro(name, false);
    }
    std::vector<std::string_view> names;
    for (const std::string_view name : conditions.drivers_names) {
        if (known.contains(name)) {
            head += set_macro(name, true);
        } else {
            names.push_back(name);
        }
    }
    const std::size_t count = names.size() + conditions.open.size();
    if (count > tuning::open_conditions) {
        throw NoAnalysis(fmt::format(
            "{} of its conditions depend on the driver, such as '{}', and the limit is {}", count,
            names.empty() ? conditions.open.begin()->second.front().text : names.front(),
            tuning::open_conditions));
    }
    std::vector<std::string> texts;
    texts.reserve(1U << count);
    for (unsigned bits = 0; bits < 1U << count; ++bits) {
        texts.push_back(variant(outline, conditions, names, head, bits));
    }
    return texts;
}

std::vector<std::string> options_for_clang(const work::Source& source) {
    std::vector<std::string> kept;
    for (std::string& word : work::BuildOptions(source.options, source.name).others) {
        if (word.starts_with("-D") || word.starts_with("-cl-std=") ||
            word == "-cl-single-precision-constant" || word == "-cl-fast-relaxed-math") {
            kept.push_back(std::move(word));
        } else if (!word.starts_with("-cl-") && !word.starts_with("-O") && word != "-w" &&
                   word != "-g" && !word.starts_with("-nv") &&
                   (!word.starts_with("-W") || word.starts_with("-Wp,"))) {
            throw NoAnalysis(fmt::format("the analyser does not know the option '{}'", word));
        }
    }
    return kept;
}

} // namespace clsched::inference
