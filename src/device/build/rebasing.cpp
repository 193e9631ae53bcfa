#include "device/build/rebasing.hpp"

#include "device/driver/quirks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace clsched::device {
namespace {

using work::Parameter;
using work::Signature;
using work::Space;

// A site passes its name as it is written, and the preprocessor works out which kernel's macros
// those are. C++ needs the pointer's own type where C converts from `void*`.
constexpr const char* site_macros = R"(
#define CLSCHED_JOIN(a, b) a##b
#define CLSCHED_PARAMETER(name) CLSCHED_JOIN(CLSCHED_PARAMETER_OF_, name)
#define CLSCHED_REBASE(name) CLSCHED_JOIN(CLSCHED_REBASE_OF_, name)
#ifdef __cplusplus
#define CLSCHED_POINTEE(type) type
#else
#define CLSCHED_POINTEE(type) void
#endif
)";

/// What a count of bytes is added to. A pointer is better, as the optimiser still knows its buffer.
const char* address_macro(const DeviceProperties& device) {
    return quirks::crashes_on_recast_pointers(device)
               ? "#define CLSCHED_ADDRESS(space, pointer) (clsched_size)pointer\n"
               : "#define CLSCHED_ADDRESS(space, pointer) (space char*)pointer\n";
}

const char* space_of(const Parameter& parameter) {
    return parameter.space == Space::constant ? "__constant" : "__global";
}

/// Its name is the kernel's own, so that a body cannot compile with another kernel's offsets.
std::string offsets_of(const Signature& kernel) {
    return "clsched_offsets_of_" + kernel.name;
}

/// Whether the parameter has an entry in the struct of offsets.
bool has_offset(const Parameter& parameter, bool fused) {
    return parameter.is_buffer() || (fused && parameter.space == Space::value);
}

std::size_t offset_count(const Signature& kernel, bool fused) {
    return static_cast<std::size_t>(std::ranges::count_if(
        kernel.parameters, [&](const Parameter& own) { return has_offset(own, fused); }));
}

std::string offsets_parameter(const Signature& kernel, bool fused) {
    return fmt::format(", clsched_offsets_{} {}{} CLSCHED_COUNTER", offset_count(kernel, fused),
                       offsets_of(kernel), fused ? ", __global const char* clsched_table" : "");
}

/// The running task's entry in a column of the table.
std::string cell(const Signature& kernel, std::string_view type, std::size_t number) {
    return fmt::format("((__global const {}*)(CLSCHED_ADDRESS(__global const, clsched_table) + "
                       "{}.clsched_at[{}]))[clsched_task()]",
                       type, offsets_of(kernel), number);
}

std::string moved(const Signature& kernel, const Parameter& parameter, const std::string& pointer,
                  std::size_t number, bool fused) {
    return fmt::format("(CLSCHED_ADDRESS({}, {}) + {})", space_of(parameter), pointer,
                       fused ? cell(kernel, "long", number)
                             : fmt::format("{}.clsched_at[{}]", offsets_of(kernel), number));
}

/// The statements that open an edited body. The conditional drops a pointer's own `const`.
std::string prologue_of(const Signature& kernel, bool fused) {
    std::string text = "CLSCHED_COUNT_LAUNCH";
    std::size_t number = 0;
    for (const Parameter& parameter : kernel.parameters) {
        if (parameter.is_buffer() && !parameter.name.empty()) {
            text += fmt::format(
                " *(__typeof__(1 ? {0} : 0) __private*)&{0} = (__typeof__(1 ? {0} : 0)){1};",
                parameter.name, moved(kernel, parameter, parameter.name, number, fused));
        } else if (has_offset(parameter, fused) && !parameter.name.empty()) {
            text += fmt::format(" *(__private {}*)&{} = {};", parameter.type_name, parameter.name,
                                cell(kernel, parameter.type_name, number));
        }
        number += has_offset(parameter, fused) ? 1 : 0;
    }
    return text;
}

/// Drivers read attributes from the entry point alone.
std::string attributes_for_wrapper(const KernelFacts& kernel) {
    // ROCm aborts on a call of a kernel that is not inlined.
    std::string text = "__attribute__((__flatten__)) ";
    if (const work::Sizes& group = kernel.signature.required_group; group[0] != 0) {
        text += fmt::format("__attribute__((reqd_work_group_size({}, {}, {}))) ", group[0],
                            group[1], group[2]);
    }
    const work::Lexed reported(kernel.attributes);
    const work::Tokens tokens = reported.code;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        const std::string_view name = tokens[at].text;
        if ((name.ends_with("_hint") || name.starts_with("intel_")) &&
            work::token_at(tokens, at + 1) == "(") {
            const std::size_t first = reported.position_of(name);
            const std::size_t last =
                reported.position_of(tokens[work::skip_brackets(tokens, at + 1) - 1].text);
            text += fmt::format("__attribute__(({})) ",
                                kernel.attributes.substr(first, last + 1 - first));
        }
    }
    return text;
}

std::string wrapper_for(const KernelFacts& properties, bool fused) {
    const Signature& kernel = properties.signature;
    std::string parameters;
    std::string arguments;
    std::size_t position = 0;
    std::size_t number = 0;
    for (const Parameter& parameter : kernel.parameters) {
        const char* comma = position == 0 ? "" : ", ";
        const std::string name = fmt::format("clsched_{}", position++);
        const std::string element = element_name(parameter);
        const std::string pointee = element.empty() ? "void" : "CLSCHED_POINTEE(" + element + ")";
        if (parameter.is_buffer()) {
            // `const` and `restrict` are repeated because compilers read them from the entry.
            parameters += fmt::format("{}{} {}char* {}{}", comma, space_of(parameter),
                                      parameter.is_const ? "const " : "",
                                      parameter.is_restrict ? "__restrict " : "", name);
            arguments += fmt::format("{}({} {}*){}", comma, space_of(parameter), pointee,
                                     moved(kernel, parameter, name, number++, fused));
        } else if (parameter.space == Space::local) {
            // The driver aligns the memory for the type that it sees here.
            const std::size_t size = parameter.type.size;
            parameters += fmt::format("{}__local {}* {}", comma,
                                      size != 0 && size <= 16 ? "uint4" : "ulong16", name);
            arguments += fmt::format("{}(__local {}*){}", comma, pointee, name);
        } else if (parameter.space != Space::value) {
            Parameter renamed = parameter;
            renamed.name = name;
            parameters += comma + renamed.declaration();
            arguments += comma + name;
        } else {
            parameters += fmt::format("{}{} {}", comma, parameter.type_name, name);
            arguments += comma + (fused ? cell(kernel, parameter.type_name, number++) : name);
        }
    }
    return fmt::format("__kernel {}void {}({}{}) {{ CLSCHED_COUNT_LAUNCH {}({}); }}\n",
                       attributes_for_wrapper(properties), wrapper_name(kernel), parameters,
                       offsets_parameter(kernel, fused), kernel.name, arguments);
}

} // namespace

void add_rebasing(const DeviceProperties& device, std::span<const KernelFacts> kernels,
                  std::span<const Rebasing> ways, std::span<const KernelSite> sites, bool fused,
                  Rewrite& rewrite) {
    rewrite.head += site_macros;
    rewrite.head += address_macro(device);
    std::set<std::size_t> counts{0};
    for (std::size_t i = 0; i < kernels.size(); ++i) {
        const Signature& kernel = kernels[i].signature;
        if (counts.insert(offset_count(kernel, fused)).second) {
            rewrite.head +=
                fmt::format("typedef struct {{ long clsched_at[{0}]; }} clsched_offsets_{0};\n",
                            offset_count(kernel, fused));
        }
        const bool edited = ways[i] == Rebasing::in_place;
        rewrite.head +=
            fmt::format("#define CLSCHED_PARAMETER_OF_{0} {1}\n#define CLSCHED_REBASE_OF_{0} {2}\n",
                        kernels[i].entry, edited ? offsets_parameter(kernel, fused) : "",
                        edited ? prologue_of(kernel, fused) : "");
        if (ways[i] == Rebasing::wrapper) {
            rewrite.tail += wrapper_for(kernels[i], fused);
        }
    }
    for (const KernelSite& site : sites) {
        for (const std::size_t position : site.list_ends) {
            rewrite.edits_of(site.file).insert(position, " CLSCHED_PARAMETER(" + site.name + ")");
        }
        for (const std::size_t position : site.bodies) {
            rewrite.edits_of(site.file).insert(position, " CLSCHED_REBASE(" + site.name + ") ");
        }
    }
}

std::size_t buffer_count(const Signature& kernel) {
    return offset_count(kernel, false);
}

std::string wrapper_name(const Signature& kernel) {
    return "clsched_" + kernel.name + "_entry";
}

} // namespace clsched::device
