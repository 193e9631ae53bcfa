#include "device/build/introspection.hpp"

#include "device/build/compiling.hpp"
#include "device/driver/quirks.hpp"
#include "work/build_options.hpp"
#include "work/image.hpp"
#include "work/lexing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace clsched::device {
namespace {

using work::Parameter;
using work::Space;

/// A parameter that is only there for `quirks::may_be_a_kernel_without_parameters`.
constexpr const char* filler = "clsched_unused";

template <class T>
T ask_argument(cl_kernel kernel, cl_uint position, cl_kernel_arg_info what) {
    return query<T>(CLSCHED_CALL(clGetKernelArgInfo), kernel, position, what);
}

Space space_of(cl_kernel kernel, cl_uint position, std::string_view type) {
    const auto access = ask_argument<cl_uint>(kernel, position, CL_KERNEL_ARG_ACCESS_QUALIFIER);
    if (!work::image_type_in(type).empty()) {
        return Space::image;
    }
    if (type.ends_with("sampler_t")) {
        return Space::sampler;
    }
    if (access != CL_KERNEL_ARG_ACCESS_NONE || type == "queue_t") {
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
    if (parameter.space == Space::image) {
        const auto access = ask_argument<cl_uint>(kernel, position, CL_KERNEL_ARG_ACCESS_QUALIFIER);
        parameter.type_name = work::image_type_in(parameter.type_name);
        parameter.is_write_only = access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY;
        parameter.is_const = !parameter.is_write_only && access != CL_KERNEL_ARG_ACCESS_READ_WRITE;
    }
    parameter.type = work::builtin_type(element_name(parameter)).value_or(work::DeviceType{});
    return parameter;
}

KernelFacts read_kernel(const Context& context, Owned<cl_kernel> original) {
    cl_kernel kernel = original.get();
    KernelFacts properties;
    work::Signature& signature = properties.signature;
    properties.entry =
        query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel, CL_KERNEL_FUNCTION_NAME);
    properties.attributes =
        query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel, CL_KERNEL_ATTRIBUTES);
    signature.name = quirks::name_as_written(properties.entry);
    const auto count = query<cl_uint>(CLSCHED_CALL(clGetKernelInfo), kernel, CL_KERNEL_NUM_ARGS);
    for (cl_uint position = 0; position < count; ++position) {
        signature.parameters.push_back(read_parameter(kernel, position));
    }
    std::erase_if(signature.parameters, [](const Parameter& own) { return own.name == filler; });
    signature.required_group = required_group_of(context, kernel);
    properties.local_bytes = ask_kernel<cl_ulong>(context, kernel, CL_KERNEL_LOCAL_MEM_SIZE);
    if (signature.parameters.size() == count) {
        properties.original = std::move(original);
    }
    return properties;
}

/// With its parameters' descriptions.
Owned<cl_program> compile_described(const Context& context, const work::Source& source) {
    // Drivers print a count of their warnings, in a process that asked for no output.
    const bool strict = work::BuildOptions(source.options, source.name).warnings_are_errors;
    const std::string plain_options = (strict ? "" : "-w ") + source.options;
    const std::string options = "-cl-kernel-arg-info " + plain_options;
    try {
        return compile(context, source, source.files, options);
    } catch (const BuildError& error) {
        if (!quirks::may_be_a_kernel_without_parameters(context.properties(), error.what())) {
            throw;
        }
    }
    std::string macros;
    const Owned<cl_program> plain = compile(context, source, source.files, plain_options);
    for (const Owned<cl_kernel>& kernel : kernels_of(plain.get())) {
        if (query<cl_uint>(CLSCHED_CALL(clGetKernelInfo), kernel.get(), CL_KERNEL_NUM_ARGS) == 0) {
            macros += fmt::format("#define {0}(none) {0}(int {1})\n",
                                  query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel.get(),
                                                     CL_KERNEL_FUNCTION_NAME),
                                  filler);
        }
    }
    std::vector<std::string> files = source.files;
    files.front().insert(0, macros);
    return compile(context, source, files, options);
}

} // namespace

std::vector<KernelFacts> list_kernels(const Context& context, const work::Source& source,
                                      std::string& log) {
    const Owned<cl_program> program = compile_described(context, source);
    log = work::restore_locations(context.log_of(program.get()), source.files.front(),
                                  quirks::anonymous_source(context.properties()));
    std::vector<KernelFacts> kernels;
    try {
        for (Owned<cl_kernel>& kernel : kernels_of(program.get())) {
            if (!quirks::is_a_block(query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel.get(),
                                                       CL_KERNEL_FUNCTION_NAME))) {
                kernels.push_back(read_kernel(context, std::move(kernel)));
            }
        }
    } catch (const DriverError& error) {
        if (error.code == CL_KERNEL_ARG_INFO_NOT_AVAILABLE) {
            throw BuildError("the driver does not describe its kernels' parameters");
        }
        throw;
    }
    return kernels;
}

std::string element_name(const Parameter& parameter) {
    std::string_view name = parameter.type_name;
    if (parameter.space >= Space::image ||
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

work::Sizes required_group_of(const Context& context, cl_kernel kernel) {
    work::Sizes group{};
    if (!quirks::may_hide_required_groups(context.properties())) {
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

std::vector<Owned<cl_kernel>> kernels_of(cl_program program) {
    cl_uint count = 0;
    check(clCreateKernelsInProgram(program, 0, nullptr, &count), "clCreateKernelsInProgram");
    std::vector<cl_kernel> created(count);
    // Made first, so that no kernel is without an owner when memory runs out.
    std::vector<Owned<cl_kernel>> kernels;
    kernels.reserve(count);
    if (count > 0) {
        check(clCreateKernelsInProgram(program, count, created.data(), nullptr),
              "clCreateKernelsInProgram");
    }
    for (cl_kernel kernel : created) {
        kernels.emplace_back(kernel);
    }
    return kernels;
}

} // namespace clsched::device
