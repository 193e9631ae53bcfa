#include "runtime/tables/program_variables.hpp"

#include <clsched/error.hpp>

#include <fmt/format.h>

namespace clsched::runtime {

void ProgramVariables::claim(const detail::Step& step, const work::Target& target,
                             const plan::DeviceSet& devices, std::uint64_t generation) {
    const auto refuse = [&](errc code, const char* why) {
        throw Error(
            code,
            fmt::format(
                "{}: its program writes to the program-scope variable '{}', "
                "{}, or keep that data in a Buffer. If nothing writes to it, declare it const",
                target.signature->title(), target.signature->variable, why));
    };
    constexpr const char* on_one_device = "of which each device has its own; run all of the "
                                          "program's jobs on one device, with a filter";
    if (devices.size() != 1) {
        refuse(errc::invalid_argument, on_one_device);
    }
    const auto [entry, is_new] =
        copies_.try_emplace(step.kernel->source, Copy{target.program, devices.front(), generation});
    const Copy first = entry->second;
    if (is_new) {
        std::erase_if(copies_, [](const auto& other) { return other.first.expired(); });
    } else if (first.device != devices.front()) {
        refuse(errc::invalid_argument, on_one_device);
    } else if (first.generation != generation) {
        refuse(errc::data_lost, "whose value was lost with its device; make the Program anew");
    } else if (first.build != target.program) {
        refuse(errc::invalid_argument,
               "and this job needs another build of it, with a variable of its own; give all "
               "of its ranges the same number of dimensions and no offset");
    }
}

} // namespace clsched::runtime
