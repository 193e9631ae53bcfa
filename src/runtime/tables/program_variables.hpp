#pragma once

#include "plan/ids.hpp"
#include "support/nofail.hpp"
#include "work/binding.hpp"
#include "work/source.hpp"

#include <memory>

namespace clsched::runtime {

/// A program's own variables exist once in each of its builds, on each device. This keeps the jobs
/// of such a program to the one copy that its first job used. Not thread-safe.
class ProgramVariables {
public:
    /// Throws `Error` if the step could meet another copy. `generation` is that of the first
    /// device.
    void claim(const detail::Step& step, const work::Target& target, const plan::DeviceSet& devices,
               std::uint64_t generation);

private:
    struct Copy {
        work::ProgramId build{};
        plan::DeviceId device{};
        std::uint64_t generation = 0;
    };

    nofail::map<std::weak_ptr<const work::Source>, Copy, std::owner_less<>> copies_;
};

} // namespace clsched::runtime
