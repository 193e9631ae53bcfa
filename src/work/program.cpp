#include <clsched/program.hpp>

#include "work/source.hpp"
#include "work/source_file.hpp"

namespace clsched {
namespace {

work::Source from_text(std::string_view text, std::string options) {
    const std::string name = "the program";
    return work::make_source(work::line_directive(1, "<source>") + work::clean_text(text, name),
                             std::move(options), name);
}

} // namespace

Program::Program(std::string_view source, std::string build_options)
    : source_(std::make_shared<work::Source>(from_text(source, std::move(build_options)))) {}

Program Program::from_file(const std::filesystem::path& path, std::string build_options) {
    return Program(
        std::make_shared<work::Source>(work::read_source(path, std::move(build_options))));
}

Kernel Program::kernel(std::string name) const {
    return Kernel(
        std::make_shared<detail::KernelName>(detail::KernelName{source_, std::move(name)}));
}

} // namespace clsched
