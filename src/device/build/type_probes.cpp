#include "device/build/type_probes.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace clsched::device {
namespace {

/// A kind is one more than a position here, plus 16 times a position in `widths`; 0 is a record.
constexpr std::array<const char*, 11> scalars{"char", "uchar", "short", "ushort", "int", "uint",
                                              "long", "ulong", "float", "double", "half"};
constexpr std::array<const char*, 6> widths{"", "2", "3", "4", "8", "16"};
/// Further members of a program's structs are not checked.
constexpr std::size_t most_members = 128;

// C++ has no __builtin_types_compatible_p, and there a member's type carries its address space,
// which passing it by value drops.
constexpr const char* kind_macros = R"(
#ifdef __cplusplus
template <class clsched_t> clsched_t clsched_value(clsched_t);
template <class clsched_t, bool = __is_enum(clsched_t)> struct clsched_plain { typedef clsched_t clsched_type; };
template <class clsched_t> struct clsched_plain<clsched_t, true> {
    typedef __underlying_type(clsched_t) clsched_type;
};
#define CLSCHED_SAME(T, U) __is_same(clsched_plain<T>::clsched_type, U)
#define CLSCHED_TYPE_OF(x) decltype(clsched_value(x))
#else
#define CLSCHED_SAME(T, U) __builtin_types_compatible_p(T, U)
#define CLSCHED_TYPE_OF(x) __typeof__(x)
#endif
#define CLSCHED_OF(T, S, N) (CLSCHED_SAME(T, S) ? N : CLSCHED_SAME(T, S##2) ? N + 16 : \
    CLSCHED_SAME(T, S##3) ? N + 32 : CLSCHED_SAME(T, S##4) ? N + 48 : \
    CLSCHED_SAME(T, S##8) ? N + 64 : CLSCHED_SAME(T, S##16) ? N + 80 : 0)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CLSCHED_OF_DOUBLE(T) CLSCHED_OF(T, double, 10)
#else
#define CLSCHED_OF_DOUBLE(T) 0
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define CLSCHED_OF_HALF(T) CLSCHED_OF(T, half, 11)
#else
#define CLSCHED_OF_HALF(T) (CLSCHED_SAME(T, half) ? 11 : 0)
#endif
#define CLSCHED_KIND(T) (CLSCHED_SAME(T, signed char) + CLSCHED_OF(T, char, 1) + \
    CLSCHED_OF(T, uchar, 2) + CLSCHED_OF(T, short, 3) + CLSCHED_OF(T, ushort, 4) + \
    CLSCHED_OF(T, int, 5) + CLSCHED_OF(T, uint, 6) + CLSCHED_OF(T, long, 7) + \
    CLSCHED_OF(T, ulong, 8) + CLSCHED_OF(T, float, 9) + CLSCHED_OF_DOUBLE(T) + CLSCHED_OF_HALF(T))
)";

std::optional<work::DeviceType> type_of_kind(std::uint64_t kind) {
    const std::uint64_t scalar = kind % 16;
    if (scalar == 0 || scalar > scalars.size() || kind / 16 >= widths.size()) {
        return std::nullopt;
    }
    return work::builtin_type(std::string(scalars.at(scalar - 1)) + widths.at(kind / 16));
}

/// The names that follow a `.` or a `->` anywhere in the program.
std::set<std::string_view> used_members(const work::Outline& outline) {
    std::set<std::string_view> names;
    for (const work::Tokens tokens : outline.sequences()) {
        for (std::size_t i = 1; i < tokens.size(); ++i) {
            if (tokens[i - 1] == "." || tokens[i - 1] == "->") {
                names.insert(tokens[i].text);
            }
        }
    }
    return names;
}

/// It is named as padding and never used, so what a host's struct has there does not matter.
bool is_padding(const work::Structs::Member& member, const std::set<std::string_view>& used) {
    std::string_view name = member.whole;
    name.remove_prefix(name.rfind('.') + 1);
    if (used.contains(name)) {
        return false;
    }
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    return std::ranges::any_of(
        std::array{"pad", "unused", "reserved", "dummy"},
        [&](const char* word) { return boost::istarts_with(name, word, std::locale::classic()); });
}

/// Drivers name types as they are after the preprocessor, so the user's macros must not apply a
/// second time, as `#define double float` would.
std::string undefine_types(std::span<const KernelFacts> kernels, const work::Outline& outline) {
    std::string text;
    const auto undefine = [&](const std::string& name) {
        text += outline.is_macro(name) ? "#undef " + name + '\n' : "";
    };
    for (const char* scalar : scalars) {
        for (const char* width : widths) {
            undefine(std::string(scalar) + width);
        }
    }
    for (const KernelFacts& kernel : kernels) {
        for (const work::Parameter& parameter : kernel.signature.parameters) {
            undefine(element_name(parameter));
        }
    }
    return text;
}

} // namespace

TypeProbes::TypeProbes(std::span<const KernelFacts> kernels, Depth depth, Rewrite& rewrite,
                       Probes& probes) {
    rewrite.tail += undefine_types(kernels, rewrite.outline());
    const work::Structs structs(rewrite.outline());
    const std::set<std::string_view> used = used_members(rewrite.outline());
    std::size_t room = depth == Depth::members ? most_members : 0;
    for (const KernelFacts& kernel : kernels) {
        for (const work::Parameter& parameter : kernel.signature.parameters) {
            const std::string name = element_name(parameter);
            const bool wanted = parameter.space == work::Space::value ||
                                (depth != Depth::values && !structs.is_incomplete(name));
            if (parameter.type.size != 0 || name.empty() || !wanted || types_.contains(name)) {
                continue;
            }
            rewrite.tail += types_.empty() ? kind_macros : "";
            std::vector<work::Structs::Member> members = structs.members_of(name);
            std::erase_if(members, [&](const auto& member) { return is_padding(member, used); });
            members.resize(std::min(members.size(), room));
            room -= members.size();
            types_.emplace(name, ask_about(name, members, probes));
        }
    }
}

TypeProbes::Type TypeProbes::ask_about(const std::string& name,
                                       std::span<const work::Structs::Member> members,
                                       Probes& probes) {
    Type type{
        probes.ask("CLSCHED_KIND(" + name + ")", 1), probes.ask("sizeof(" + name + ")", 4), {}};
    for (const work::Structs::Member& member : members) {
        const std::string offset = fmt::format("__builtin_offsetof({}, {})", name, member.path);
        const std::string size = fmt::format("sizeof((({}*)0)->{})", name, member.whole);
        // One that lies further than two bytes can tell is left unknown.
        const std::string kind =
            fmt::format("{} + {} > 65535 ? 0 : CLSCHED_KIND(CLSCHED_TYPE_OF((({}*)0)->{}))", offset,
                        size, name, member.path);
        Member& own = type.members.emplace_back(Member{probes.ask(kind, 1, member.declarations),
                                                       probes.ask(offset, 2, member.declarations),
                                                       std::nullopt});
        if (member.path != member.whole) {
            own.size = probes.ask(size, 2, member.declarations);
        }
    }
    return type;
}

work::DeviceType TypeProbes::read(const std::string& name, const Type& type, const Probes& probes) {
    const std::optional<std::uint64_t> size = probes.answer(type.size);
    if (!size) {
        throw BuildError("the driver does not say what type '" + name +
                         "' is; give the parameter a built-in type");
    }
    work::DeviceType record{work::Category::record, *size, *size, 1, {}};
    for (const Member& member : type.members) {
        if (const std::optional<work::DeviceType> own =
                type_of_kind(probes.answer(member.kind).value_or(0))) {
            const std::uint64_t count =
                member.size ? probes.answer(*member.size).value_or(0) / own->scalar_size
                            : own->lanes;
            record.fields.push_back(
                {probes.answer(member.offset).value_or(0), own->category, own->scalar_size, count});
        }
    }
    return type_of_kind(probes.answer(type.kind).value_or(0)).value_or(record);
}

void TypeProbes::resolve(const Probes& probes, std::span<KernelFacts> kernels) const {
    for (const auto& [name, type] : types_) {
        const work::DeviceType resolved = read(name, type, probes);
        for (KernelFacts& kernel : kernels) {
            for (work::Parameter& parameter : kernel.signature.parameters) {
                if (element_name(parameter) == name) {
                    parameter.type = resolved;
                }
            }
        }
    }
}

} // namespace clsched::device
