#pragma once

// Asks a device's compiler about a program. The answers come back as the `reqd_work_group_size` of
// empty kernels, so that nothing has to run on a device that may be busy for minutes.

#include "device/build/rewriting.hpp"
#include "device/driver/context.hpp"

#include <optional>

namespace clsched::device {

class Probes {
public:
    struct Question {
        std::size_t first_kernel = 0;
        unsigned bytes = 0;
    };

    explicit Probes(Rewrite& rewrite) : rewrite_(rewrite) {}

    /// For the lowest `bytes` of a constant expression, which is compiled after the user's text,
    /// and only if the preprocessor has kept all of `places`.
    Question ask(const std::string& expression, unsigned bytes,
                 std::span<const work::Place> places = {});

    /// Reads the answers from the built program. Throws `DriverError`.
    void collect(const Context& context, const std::map<std::string, Owned<cl_kernel>>& kernels);
    /// Nothing if it was not compiled, or the driver hides the answer.
    [[nodiscard]] std::optional<std::uint64_t> answer(const Question& question) const;
    [[nodiscard]] bool was_compiled(const Question& question) const {
        return answers_.contains(question.first_kernel);
    }

private:
    Rewrite& rewrite_;
    std::size_t count_ = 0;
    std::map<std::size_t, std::optional<std::uint8_t>> answers_;
};

} // namespace clsched::device
