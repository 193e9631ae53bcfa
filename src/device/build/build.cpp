#include "device/build/build.hpp"

#include "device/build/compiling.hpp"
#include "device/build/rebasing.hpp"
#include "device/build/type_probes.hpp"
#include "device/driver/quirks.hpp"
#include "work/build_options.hpp"
#include "work/conditions.hpp"
#include "work/variables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace clsched::device {
namespace {

class Builder {
public:
    Builder(const Context& context, const work::Source& source, const Variant& variant)
        : context_(context), source_(source), variant_(variant),
          kernels_(list_kernels(context, source, log_)),
          outline_(source.files, work::BuildOptions(source.options, source.name).definitions) {
        std::set<std::string, std::less<>> names;
        for (const KernelFacts& kernel : kernels_) {
            names.insert(kernel.signature.name);
        }
        found_ = find_kernel_sites(outline_, names);
    }

    BuiltProgram build() {
        check_required_groups();
        // The text is read without a preprocessor, and may be misread. That never goes unnoticed,
        // since the result does not compile, and each further attempt relies on it less.
        using Depth = TypeProbes::Depth;
        std::string log;
        for (const Rebasing best : {Rebasing::in_place, Rebasing::wrapper, Rebasing::none}) {
            for (const Depth depth : {Depth::members, Depth::pointees, Depth::values}) {
                try {
                    if (std::optional<BuiltProgram> built = build_with(best, depth)) {
                        built->log = log_;
                        return std::move(*built);
                    }
                } catch (const Refused& refused) {
                    throw BuildError(refused.what());
                } catch (const BuildError& error) {
                    log = log.empty() ? error.what() : log;
                }
            }
        }
        throw BuildError("it builds as it is, but not with clsched's entry points:\n" + log);
    }

private:
    /// The program builds, but cannot mean here what it means on the driver.
    struct Refused : std::runtime_error {
        using std::runtime_error::runtime_error;
    };

    /// A kernel that is launched with another size than it requires may give wrong results.
    void check_required_groups() const {
        const auto has_none = [](const KernelFacts& kernel) {
            return kernel.signature.required_group[0] == 0;
        };
        if (quirks::may_hide_required_groups(context_.properties()) &&
            std::ranges::all_of(kernels_, has_none) && !calls_of(required_group_word).empty()) {
            throw BuildError("the driver does not report its reqd_work_group_size; remove that, "
                             "and give the range a .local() size");
        }
    }

    [[nodiscard]] std::vector<work::Place> calls_of(std::string_view function) const {
        std::vector<work::Place> places;
        for (std::size_t file = 0; file < outline_.files().size(); ++file) {
            for (const work::Tokens tokens : outline_.files()[file].sequences()) {
                for (std::size_t i = 0; i < tokens.size(); ++i) {
                    if (tokens[i] == function && work::token_at(tokens, i + 1) == "(") {
                        places.push_back(outline_.place_of(file, tokens[i]));
                    }
                }
            }
        }
        return places;
    }

    [[nodiscard]] Rebasing way_for(const KernelFacts& kernel, Rebasing best) const {
        const work::Signature& signature = kernel.signature;
        const auto unsupported = [](const work::Parameter& parameter) {
            return parameter.space == work::Space::unsupported;
        };
        if (best == Rebasing::none || buffer_count(signature) == 0 ||
            std::ranges::any_of(signature.parameters, unsupported)) {
            return Rebasing::none;
        }
        if (best == Rebasing::in_place && !found_.called.contains(signature.name) &&
            !unedited_.contains(signature.name)) {
            return Rebasing::in_place;
        }
        const DeviceProperties& device = context_.properties();
        const bool lacks_locals =
            source_.survey.lacks_local_memory || (kernel.local_bytes == 0 && reports_locals_);
        const bool may_call =
            (lacks_locals || quirks::can_call_kernels_with_locals(device)) &&
            (source_.survey.lacks_hidden_attributes || !quirks::needs_kernels_inlined(device));
        return may_call ? Rebasing::wrapper : Rebasing::none;
    }

    /// Has the preprocessor note whether the driver defines any name that looks like the
    /// application's. False if the program tests none.
    bool watch_macros(Rewrite& rewrite) const {
        const work::Conditions conditions(outline_);
        if (!conditions.own_names.empty()) {
            rewrite.head += fmt::format("#if defined({})\n#define CLSCHED_HAS_OWN_MACRO 1\n#else\n"
                                        "#define CLSCHED_HAS_OWN_MACRO 0\n#endif\n",
                                        fmt::join(conditions.own_names, ") || defined("));
        }
        return !conditions.own_names.empty();
    }

    /// Nothing if this has been tried already.
    std::optional<BuiltProgram> build_with(Rebasing best, TypeProbes::Depth depth) {
        std::optional<BuiltProgram> built = build_once(best, depth);
        // Only the compiler can tell which kernels the sites have come to.
        bool can_do_better = false;
        for (const KernelFacts& kernel : built ? std::span(kernels_) : std::span<KernelFacts>()) {
            if (way_for(kernel, best) == Rebasing::in_place &&
                !built->kernels.at(kernel.signature.name).rebases) {
                unedited_.insert(kernel.signature.name);
                can_do_better |= way_for(kernel, best) == Rebasing::wrapper;
            }
        }
        try {
            return can_do_better ? build_once(best, depth) : std::move(built);
        } catch (const BuildError&) {
            return built;
        }
    }

    std::optional<BuiltProgram> build_once(Rebasing best, TypeProbes::Depth depth) {
        // The user's text has had its warnings, and ours must not become errors.
        std::string options = "-w " + source_.options;
        Rewrite rewrite(outline_);
        const bool tests_macros = watch_macros(rewrite);
        add_prelude(context_.properties(), variant_, rewrite, options);
        Probes probes(rewrite);
        const TypeProbes types(kernels_, depth, rewrite, probes);
        std::vector<Rebasing> ways;
        ways.reserve(kernels_.size());
        for (const KernelFacts& kernel : kernels_) {
            ways.push_back(way_for(kernel, best));
        }
        add_rebasing(
            context_.properties(), kernels_, ways,
            std::span(found_.sites).first(best == Rebasing::in_place ? found_.sites.size() : 0),
            variant_.fused, rewrite);
        std::vector<Probes::Question> variables;
        variables.reserve(source_.variables.size());
        for (const work::Variable& variable : source_.variables) {
            variables.push_back(variable.place ? probes.ask("0", 1, {&*variable.place, 1})
                                               : probes.ask("0", 1));
        }
        std::vector<Probes::Question> child_launches;
        for (const work::Place place : calls_of("enqueue_kernel")) {
            child_launches.push_back(probes.ask("0", 1, {&place, 1}));
        }
        const std::optional<Probes::Question> macros =
            tests_macros ? std::optional(probes.ask("CLSCHED_HAS_OWN_MACRO", 1)) : std::nullopt;

        const std::vector<std::string> files = rewrite.apply();
        if (!tried_.insert(files).second) {
            return std::nullopt;
        }
        BuiltProgram built{compile(context_, source_, files, options), {}, nullptr};
        std::map<std::string, Owned<cl_kernel>> entries;
        for (Owned<cl_kernel>& kernel : kernels_of(built.program.get())) {
            auto name = query<std::string>(CLSCHED_CALL(clGetKernelInfo), kernel.get(),
                                           CL_KERNEL_FUNCTION_NAME);
            entries.emplace(std::move(name), std::move(kernel));
        }
        built.change_finder = std::move(entries[change_finder_name]);
        entries.erase(change_finder_name);
        probes.collect(context_, entries);
        const auto is_kept = [&](const Probes::Question& question) {
            return probes.was_compiled(question);
        };
        if (std::ranges::any_of(child_launches, is_kept)) {
            throw Refused(
                "it calls enqueue_kernel, and a kernel that a device launches would not know which "
                "part of the job it is in; submit that kernel as a further step");
        }
        std::vector<KernelFacts> kernels = kernels_;
        types.resolve(probes, kernels);
        std::vector<work::Variable> kept;
        for (std::size_t i = 0; i < variables.size(); ++i) {
            if (is_kept(variables[i])) {
                kept.push_back(source_.variables[i]);
            }
        }
        const std::string variable = first_that_lasts(kept);
        for (std::size_t i = 0; i < kernels.size(); ++i) {
            kernels[i].signature.variable = variable;
            kernels[i].signature.defies_analysis = macros && probes.answer(*macros) == 1;
            built.kernels.emplace(kernels[i].signature.name,
                                  take_kernel(kernels[i], ways[i], entries));
        }
        return built;
    }

    /// Empty if they are all local. The compiler tells, since a name at program scope cannot be
    /// declared there again.
    [[nodiscard]] std::string first_that_lasts(std::span<const work::Variable> variables) const {
        const auto certain = std::ranges::find(variables, false, &work::Variable::may_be_local);
        if (certain != variables.end()) {
            return certain->name;
        }
        std::set<std::string_view> distinct;
        for (const work::Variable& variable : variables) {
            distinct.insert(variable.name);
        }
        const std::vector<std::string_view> all(distinct.begin(), distinct.end());
        const auto are_local = [&](std::span<const std::string_view> names) {
            std::vector<std::string> files = source_.files;
            files.front() += fmt::format("\n\nenum {{ {} }};\n", fmt::join(names, ", "));
            try {
                compile(context_, source_, files, "-w " + source_.options);
                return true;
            } catch (const BuildError&) {
                return false;
            }
        };
        std::span names(all);
        if (names.empty() || are_local(names)) {
            return "";
        }
        while (names.size() > 1) {
            const std::size_t half = names.size() / 2;
            names = are_local(names.first(half)) ? names.subspan(half) : names.first(half);
        }
        return std::string(names.front());
    }

    BuiltKernel take_kernel(const KernelFacts& properties, Rebasing way,
                            std::map<std::string, Owned<cl_kernel>>& entries) const {
        work::Signature signature = properties.signature;
        BuiltKernel kernel;
        kernel.kernel = std::move(
            entries[way == Rebasing::wrapper ? wrapper_name(signature) : properties.entry]);
        if (!kernel.kernel) {
            throw BuildError("kernel '" + signature.name + "' has gone");
        }
        kernel.rebases = query<cl_uint>(CLSCHED_CALL(clGetKernelInfo), kernel.kernel.get(),
                                        CL_KERNEL_NUM_ARGS) > signature.parameters.size();
        kernel.local_bytes = properties.local_bytes;
        signature.largest_group =
            ask_kernel<std::size_t>(context_, kernel.kernel.get(), CL_KERNEL_WORK_GROUP_SIZE);
        // A program's variables are not those of its twin.
        if (properties.original && signature.variable.empty() && !variant_.fused &&
            quirks::gains_from_original_kernels(context_.properties())) {
            kernel.original = properties.original;
            signature.largest_group = std::min<std::uint64_t>(
                signature.largest_group, ask_kernel<std::size_t>(context_, kernel.original.get(),
                                                                 CL_KERNEL_WORK_GROUP_SIZE));
        }
        kernel.signature = std::make_shared<work::Signature>(std::move(signature));
        return kernel;
    }

    const Context& context_;
    const work::Source& source_;
    const Variant& variant_;
    std::string log_;
    const std::vector<KernelFacts> kernels_;
    const work::Outline outline_;
    KernelSites found_;
    std::set<std::string> unedited_;
    std::set<std::vector<std::string>> tried_;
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
