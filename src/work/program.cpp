#include <clsched/program.hpp>

#include "work/source.hpp"
#include "work/tuning_for_devices.hpp"

namespace clsched {
namespace {

std::shared_ptr<const detail::KernelName> name_function(work::Source::Form form, const char* name,
                                                        detail::Setup setup) {
    const auto source = std::make_shared<work::Source>();
    source->name = name;
    source->hash = std::hash<const void*>{}(source.get());
    source->survey.ignores_groups = true;
    source->survey.alignment = 0;
    source->form = form;
    source->setup = std::move(setup);
    return std::make_shared<detail::KernelName>(detail::KernelName{source, name});
}

std::shared_ptr<const work::Source> tuned_source(work::MainText main,
                                                 Program::OptionsFunction function) {
    if (!function) {
        throw Error(errc::invalid_argument, "the function for a Program's build options is empty");
    }
    const auto source = std::make_shared<work::Source>();
    source->name = main.name;
    source->tuning = std::make_shared<detail::Tuning>(std::move(main), std::move(function));
    return source;
}

} // namespace

std::shared_ptr<const detail::KernelName> detail::name_host_step() {
    return name_function(Source::Form::host, "a host step", nullptr);
}

std::shared_ptr<const detail::KernelName> detail::name_library_step(Setup setup) {
    return name_function(Source::Form::library, "a library step", std::move(setup));
}

Program::Program(std::string_view source, std::string build_options)
    : source_(std::make_shared<work::Source>(work::make_source(source, std::move(build_options)))) {
}

Program Program::from_file(const std::filesystem::path& path, std::string build_options) {
    return Program(
        std::make_shared<work::Source>(work::read_source(path, std::move(build_options))));
}

Program::Program(std::string_view source, OptionsFunction build_options)
    : source_(tuned_source(work::main_text(source), std::move(build_options))) {}

Program Program::from_file(const std::filesystem::path& path, OptionsFunction build_options) {
    return Program(tuned_source(work::read_main_text(path), std::move(build_options)));
}

Kernel Program::kernel(std::string name) const {
    return Kernel(
        std::make_shared<detail::KernelName>(detail::KernelName{source_, std::move(name)}));
}

} // namespace clsched
