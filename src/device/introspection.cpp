#include "device/introspection.hpp"

#include "device/quirks.hpp"
#include "work/lexing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace clsched::device {
namespace {

using work::Parameter;
using work::Space;

/// A type's answer is its size, shifted, above its position here plus one.
constexpr std::array<const char*, 10> scalars{"char", "uchar", "short", "ushort", "int",
                                              "uint", "long",  "ulong", "float",  "double"};
constexpr unsigned size_shift = 4;
/// Each probe carries one byte, as a work-group of up to 8 x 8 x 4 that any device accepts.
constexpr unsigned probes_per_type = 4;
/// A parameter that is only there for `quirks::may_be_a_kernel_without_parameters`.
constexpr const char* filler = "clsched_unused";

template <class T>
T ask_argument(cl_kernel kernel, cl_uint position, cl_kernel_arg_info what) {
    return query<T>(CLSCHED_CALL(clGetKernelArgInfo), kernel, position, what);
}

/// The type's name without its `*`; empty if it cannot be spelt, as for a pointer to an array.
std::string element_name(const Parameter& parameter) {
    std::string_view name = parameter.type_name;
    if (parameter.space == Space::unsupported ||
        name.ends_with('*') != (parameter.space != Space::value)) {
        return "";
    }
    name = name.substr(0, name.find_last_not_of("* ") + 1);
    std::string_view word = name;
    for (const std::string_view keyword : {"struct ", "union ", "enum ", "unsigned ", "signed "}) {
        word.remove_prefix(word.starts_with(keyword) ? keyword.size() : 0);
    }
    return work::is_identifier(word) && word != "void" ? std::string(name) : "";
}

Space space_of(cl_kernel kernel, cl_uint position, std::string_view type) {
    const auto access = ask_argument<cl_uint>(kernel, position, CL_KERNEL_ARG_ACCESS_QUALIFIER);
    if (access != CL_KERNEL_ARG_ACCESS_NONE || type == "sampler_t" || type == "queue_t") {
        return Space::unsupported;
    }
    switch (ask_argument<cl_uint>(kernel, position, CL_KERNEL_ARG_ADDRESS_QUALIFIER)) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL: return Space::global;
    case CL_KERNEL_ARG_ADDRESS_CONSTANT: return Space::constant;
    case CL_KERNEL_ARG_ADDRESS_LOCAL: return Space::local;
    default: return Space::value;
    }
}

Parameter read_parameter(cl_kernel kernel, cl_uint position) {
    Parameter parameter;
    parameter.name =
        quirks::name_as_written(ask_argument<std::string>(kernel, position, CL_KERNEL_ARG_NAME));
    parameter.type_name = ask_argument<std::string>(kernel, position, CL_KERNEL_ARG_TYPE_NAME);
    parameter.space = space_of(kernel, position, parameter.type_name);
    const auto qualifiers =
        ask_argument<cl_bitfield>(kernel, position, CL_KERNEL_ARG_TYPE_QUALIFIER);
    parameter.is_const = (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0;
    parameter.is_restrict = (qualifiers & CL_KERNEL_ARG_TYPE_RESTRICT) != 0;
    parameter.type = work::builtin_type(element_name(parameter)).value_or(work::DeviceType{});
    return parameter;
}

/// Zeros if it has none.
work::Sizes required_group_of(const Context& context, cl_kernel kernel) {
    work::Sizes group{};
    if (!quirks::may_hide_required_groups(context.facts())) {
        std::ranges::copy(ask_kernel<std::array<std::size_t, 3>>(context, kernel,
                                                                 CL_KERNEL_COMPILE_WORK_GROUP_SIZE),
                          group.begin());
        return group;
    }
    const auto text =
        query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel, CL_KERNEL_ATTRIBUTES);
    std::istringstream rest(text.substr(std::min(text.find(required_group_word), text.size())));
    std::array<char, 3> marks{};
    rest.imbue(std::locale::classic());
    rest.ignore(std::ssize(text), '(') >> group[0] >> marks[0] >> group[1] >> marks[1] >>
        group[2] >> marks[2];
    return marks == std::array{',', ',', ')'} ? group : work::Sizes{};
}

KernelFacts read_kernel(const Context& context, cl_kernel kernel) {
    KernelFacts facts;
    work::Signature& signature = facts.signature;
    signature.name = quirks::name_as_written(
        query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel, CL_KERNEL_FUNCTION_NAME));
    const auto count = query<cl_uint>(CLSCHED_CALL(clGetKernelInfo), kernel, CL_KERNEL_NUM_ARGS);
    for (cl_uint position = 0; position < count; ++position) {
        signature.parameters.push_back(read_parameter(kernel, position));
    }
    std::erase_if(signature.parameters, [](const Parameter& own) { return own.name == filler; });
    signature.required_group = required_group_of(context, kernel);
    facts.local_bytes = ask_kernel<cl_ulong>(context, kernel, CL_KERNEL_LOCAL_MEM_SIZE);
    return facts;
}

std::string probe_name(std::size_t type, unsigned byte) {
    return fmt::format("clsched_probe_{}_{}", type, byte);
}

std::vector<Owned<cl_kernel>> kernels_of(const Owned<cl_program>& program) {
    cl_uint count = 0;
    check(clCreateKernelsInProgram(program.get(), 0, nullptr, &count), "clCreateKernelsInProgram");
    std::vector<cl_kernel> created(count);
    if (count > 0) {
        check(clCreateKernelsInProgram(program.get(), count, created.data(), nullptr),
              "clCreateKernelsInProgram");
    }
    return {created.begin(), created.end()};
}

/// With its parameters' descriptions.
Owned<cl_program> compile_described(const Context& context, const work::Source& source) {
    const std::string options = "-cl-kernel-arg-info " + source.options;
    try {
        return context.compile(source.text, options);
    } catch (const BuildError& error) {
        if (!quirks::may_be_a_kernel_without_parameters(context.facts(), error.what())) {
            throw;
        }
    }
    std::string macros;
    const Owned<cl_program> plain = context.compile(source.text, source.options);
    for (const Owned<cl_kernel>& kernel : kernels_of(plain)) {
        if (query<cl_uint>(CLSCHED_CALL(clGetKernelInfo), kernel.get(), CL_KERNEL_NUM_ARGS) == 0) {
            macros += fmt::format("#define {0}(none) {0}(int {1})\n",
                                  query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel.get(),
                                                     CL_KERNEL_FUNCTION_NAME),
                                  filler);
        }
    }
    return context.compile(macros + source.text, options);
}

} // namespace

std::vector<KernelFacts> list_kernels(const Context& context, const work::Source& source) {
    const Owned<cl_program> program = compile_described(context, source);
    std::vector<KernelFacts> kernels;
    try {
        for (const Owned<cl_kernel>& kernel : kernels_of(program)) {
            kernels.push_back(read_kernel(context, kernel.get()));
        }
    } catch (const DriverError& error) {
        if (error.code == CL_KERNEL_ARG_INFO_NOT_AVAILABLE) {
            throw BuildError("the driver does not describe its kernels' parameters");
        }
        throw;
    }
    return kernels;
}

TypeProbes::TypeProbes(const std::vector<KernelFacts>& kernels, bool pointees) {
    for (const KernelFacts& kernel : kernels) {
        for (const Parameter& parameter : kernel.signature.parameters) {
            const std::string name = element_name(parameter);
            if (parameter.type.size == 0 && !name.empty() &&
                (pointees || parameter.space == Space::value) &&
                std::ranges::find(names_, name) == names_.end()) {
                names_.push_back(name);
            }
        }
    }
}

std::string TypeProbes::text() const {
    if (names_.empty()) {
        return "";
    }
    std::string text = R"(
#define CLSCHED_SAME(T, U) __builtin_types_compatible_p(T, U)
#define CLSCHED_OF(T, S) (CLSCHED_SAME(T, S) | CLSCHED_SAME(T, S##2) | CLSCHED_SAME(T, S##3) | \
                          CLSCHED_SAME(T, S##4) | CLSCHED_SAME(T, S##8) | CLSCHED_SAME(T, S##16))
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CLSCHED_OF_DOUBLE(T, S) CLSCHED_OF(T, double)
#else
#define CLSCHED_OF_DOUBLE(T, S) 0
#endif
#define CLSCHED_PROBE(byte) __kernel __attribute__((reqd_work_group_size( \
    1 + ((byte) & 7), 1 + ((byte) >> 3 & 7), 1 + ((byte) >> 6 & 3)))) void
)";
    for (std::size_t type = 0; type < names_.size(); ++type) {
        const std::string& name = names_[type];
        text += fmt::format("enum {{ clsched_answer_{} = (int)(sizeof({}) << {}) + "
                            "CLSCHED_SAME({}, signed char)",
                            type, name, size_shift, name);
        for (std::size_t i = 0; i < scalars.size(); ++i) {
            text += fmt::format(" + {} * CLSCHED_OF{}({}, {})", i + 1,
                                i + 1 == scalars.size() ? "_DOUBLE" : "", name, scalars.at(i));
        }
        text += " };\n";
        for (unsigned byte = 0; byte < probes_per_type; ++byte) {
            text += fmt::format("CLSCHED_PROBE(clsched_answer_{} >> {}) {}(int {}) {{}}\n", type,
                                8 * byte, probe_name(type, byte), filler);
        }
    }
    return text;
}

void TypeProbes::resolve(const Context& context, cl_program program,
                         std::vector<KernelFacts>& kernels) const {
    for (std::size_t type = 0; type < names_.size(); ++type) {
        std::size_t answer = 0;
        for (unsigned byte = 0; byte < probes_per_type; ++byte) {
            const auto probe =
                create(CLSCHED_CALL(clCreateKernel), program, probe_name(type, byte).c_str());
            const work::Sizes group = required_group_of(context, probe.get());
            if (group[0] == 0) {
                throw BuildError("the driver does not say what type '" + names_[type] +
                                 "' is; give the parameter a built-in type");
            }
            answer |= ((group[0] - 1) | ((group[1] - 1) << 3U) | ((group[2] - 1) << 6U))
                      << (8 * byte);
        }
        const std::size_t size = answer >> size_shift;
        const std::size_t scalar = answer - (size << size_shift);
        work::DeviceType resolved{work::Category::record, size, size};
        if (scalar != 0 && scalar <= scalars.size()) {
            resolved = work::builtin_type(scalars.at(scalar - 1)).value_or(resolved);
            resolved.size = size;
        }
        for (KernelFacts& kernel : kernels) {
            for (Parameter& parameter : kernel.signature.parameters) {
                if (element_name(parameter) == names_[type]) {
                    parameter.type = resolved;
                }
            }
        }
    }
}

} // namespace clsched::device
