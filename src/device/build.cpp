#include "device/build.hpp"

#include "device/introspection.hpp"
#include "device/prelude.hpp"
#include "device/quirks.hpp"
#include "device/rebasing.hpp"
#include "work/lexing.hpp"

#include <algorithm>
#include <set>

namespace clsched::device {
namespace {

enum class Method : std::uint8_t { none, wrapper, edit };

class Builder {
public:
    Builder(const Context& context, const work::Source& source, const Variant& variant)
        : context_(context), source_(source), prelude_(prelude(context.facts(), variant)),
          kernels_(list_kernels(context, source)) {}

    BuiltProgram build() {
        check_required_groups();
        // An edited kernel no longer suits the kernels that call it, and an incomplete type has no
        // size. Both are rare and hard to see in the text, so the compiler is asked.
        std::set<std::string> tried;
        std::string log;
        for (const bool edits : {true, false}) {
            for (const bool pointees : {true, false}) {
                const TypeProbes probes(kernels_, pointees);
                const auto [text, is_new] = tried.insert(generate(edits) + probes.text());
                try {
                    if (is_new) {
                        return collect(context_.compile(*text, source_.options), probes);
                    }
                } catch (const BuildError& error) {
                    log = error.what();
                }
            }
        }
        throw BuildError("it builds as it is, but not with clsched's entry points:\n" + log);
    }

private:
    /// A kernel that is launched with another size than it requires may give wrong results.
    void check_required_groups() const {
        const auto has_none = [](const KernelFacts& kernel) {
            return kernel.signature.required_group[0] == 0;
        };
        if (quirks::may_hide_required_groups(context_.facts()) &&
            std::ranges::all_of(kernels_, has_none) &&
            work::blank_comments(source_.text).find(required_group_word) != std::string::npos) {
            throw BuildError("the driver does not report its reqd_work_group_size; remove that, "
                             "and give the range a .local() size");
        }
    }

    [[nodiscard]] Method method_for(const KernelFacts& kernel) const {
        const auto unsupported = [](const work::Parameter& parameter) {
            return parameter.space == work::Space::unsupported;
        };
        if (buffer_count(kernel.signature) == 0 ||
            std::ranges::any_of(kernel.signature.parameters, unsupported)) {
            return Method::none;
        }
        const bool lacks_locals =
            source_.lacks_local_memory || (kernel.local_bytes == 0 && reports_locals_);
        return lacks_locals || quirks::can_call_kernels_with_locals(context_.facts())
                   ? Method::wrapper
                   : Method::edit;
    }

    [[nodiscard]] std::string generate(bool edits) const {
        std::vector<work::Signature> all;
        std::vector<work::Signature> edited;
        std::string wrappers;
        for (const KernelFacts& kernel : kernels_) {
            const Method method = method_for(kernel);
            all.push_back(kernel.signature);
            if (method == Method::wrapper) {
                wrappers += wrapper_for(kernel.signature);
            } else if (method == Method::edit && edits) {
                edited.push_back(kernel.signature);
            }
        }
        // The blank line ends any line that the user's text leaves continued.
        return prelude_ + offset_types(all) + edit_in_place(source_.text, edited) + '\n' +
               work::line_directive(1, "<clsched>") + wrappers;
    }

    BuiltProgram collect(Owned<cl_program> program, const TypeProbes& probes) {
        probes.resolve(context_, program.get(), kernels_);
        BuiltProgram built{std::move(program), {}, nullptr};
        for (KernelFacts& facts : kernels_) {
            work::Signature& signature = facts.signature;
            const bool wrapped = method_for(facts) == Method::wrapper;
            BuiltKernel kernel;
            kernel.kernel =
                open(built.program.get(), wrapped ? wrapper_name(signature) : signature.name);
            kernel.rebases = query<cl_uint>(CLSCHED_CALL(clGetKernelInfo), kernel.kernel.get(),
                                            CL_KERNEL_NUM_ARGS) > signature.parameters.size();
            kernel.local_bytes = facts.local_bytes;
            signature.largest_group =
                ask_kernel<std::size_t>(context_, kernel.kernel.get(), CL_KERNEL_WORK_GROUP_SIZE);
            kernel.signature = std::make_shared<work::Signature>(signature);
            built.kernels.emplace(signature.name, std::move(kernel));
        }
        return built;
    }

    static Owned<cl_kernel> open(cl_program program, const std::string& name) {
        try {
            return create(CLSCHED_CALL(clCreateKernel), program, name.c_str());
        } catch (const DriverError& error) {
            if (error.code != CL_INVALID_KERNEL_NAME) {
                throw;
            }
            return create(CLSCHED_CALL(clCreateKernel), program, quirks::renamed(name).c_str());
        }
    }

    const Context& context_;
    const work::Source& source_;
    std::string prelude_;
    std::vector<KernelFacts> kernels_;
    /// PoCL 5.0 says that every kernel has no local variables, so that answer only counts from a
    /// driver that has found some in another kernel.
    bool reports_locals_ = std::ranges::any_of(
        kernels_, [](const KernelFacts& kernel) { return kernel.local_bytes > 0; });
};

} // namespace

BuiltProgram build(const Context& context, const work::Source& source, const Variant& variant) {
    return Builder(context, source, variant).build();
}

} // namespace clsched::device
