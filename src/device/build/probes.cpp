#include "device/build/probes.hpp"

#include "device/build/introspection.hpp"

#include <fmt/format.h>

namespace clsched::device {
namespace {

/// Each kernel carries one byte, as a work-group of up to 8 x 8 x 4 that any device accepts. Its
/// parameter is for `quirks::may_be_a_kernel_without_parameters`.
constexpr const char* probe_macro = R"(
#define CLSCHED_PROBE(name, byte) __kernel __attribute__((reqd_work_group_size( \
    1 + ((byte) & 7), 1 + ((byte) >> 3 & 7), 1 + ((byte) >> 6 & 3)))) \
    void name(clsched_uint clsched_unused) {}
)";

std::string probe_name(std::size_t number) {
    return fmt::format("clsched_probe_{}", number);
}

} // namespace

Probes::Question Probes::ask(const std::string& expression, unsigned bytes,
                             std::span<const work::Place> places) {
    std::string& text = rewrite_.tail;
    text += count_ == 0 ? probe_macro : "";
    const Question question{count_, bytes};
    text += "#if 1";
    for (const work::Place place : places) {
        text += " && defined " + rewrite_.mark(place);
    }
    text += fmt::format("\nenum {{ clsched_answer_{} = (int)({}) }};\n", count_, expression);
    for (unsigned byte = 0; byte < bytes; ++byte) {
        text += fmt::format("CLSCHED_PROBE({}, clsched_answer_{} >> {})\n", probe_name(count_++),
                            question.first_kernel, 8 * byte);
    }
    text += "#endif\n";
    return question;
}

void Probes::collect(const Context& context,
                     const std::map<std::string, Owned<cl_kernel>>& kernels) {
    for (std::size_t number = 0; number < count_; ++number) {
        if (const auto probe = kernels.find(probe_name(number)); probe != kernels.end()) {
            const work::Sizes group = required_group_of(context, probe->second.get());
            std::optional<std::uint8_t>& byte = answers_[number];
            if (group[0] != 0) {
                byte = static_cast<std::uint8_t>((group[0] - 1) | ((group[1] - 1) << 3U) |
                                                 ((group[2] - 1) << 6U));
            }
        }
    }
}

std::optional<std::uint64_t> Probes::answer(const Question& question) const {
    std::uint64_t value = 0;
    for (unsigned byte = 0; byte < question.bytes; ++byte) {
        const auto found = answers_.find(question.first_kernel + byte);
        if (found == answers_.end() || !found->second) {
            return std::nullopt;
        }
        value |= std::uint64_t{*found->second} << (8 * byte);
    }
    return value;
}

} // namespace clsched::device
