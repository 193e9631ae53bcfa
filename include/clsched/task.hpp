#pragma once

#include <clsched/detail/argument.hpp>
#include <clsched/detail/count.hpp>
#include <clsched/detail/export.hpp>
#include <clsched/range.hpp>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace clsched {

class Task;

namespace detail {

struct Code;
struct Objection;
struct Source;

struct KernelName {
    std::shared_ptr<const Source> source;
    std::string name;
};

struct Step {
    std::shared_ptr<const KernelName> kernel;
    std::vector<Argument> arguments;
    /// Of a host step, a library step or a kernel's twin.
    std::shared_ptr<const Code> code;
    /// Null for the job's.
    std::shared_ptr<const Range> range;
    // A job sets these as it is submitted.
    std::shared_ptr<const Objection> objection = nullptr;
    /// It needs what other chunks of the earlier steps have written.
    bool starts_phase = false;
};

CLSCHED_API Task make_task(Step step);

} // namespace detail

/// Steps with their arguments, ready to be submitted any number of times. Calling a `Kernel`, a
/// `HostStep` or a `LibraryStep` makes one. It holds copies of its scalars, and the addresses that
/// its arrays had at that call.
class CLSCHED_API Task {
public:
    /// A task that runs this one's steps and then `next`'s, on one device, with no transfer
    /// between them. Around a host step, the data passes through the host.
    [[nodiscard]] Task then(const Task& next) const;

    /// The same, with `range` in place of the job's for each step that has none yet. Only for
    /// `submit`.
    [[nodiscard]] Task over(const Range& range) const;

private:
    friend Task detail::make_task(detail::Step step);
    friend struct detail::Access;

    using Steps = std::vector<detail::Step>;

    static constexpr std::size_t least_shared_steps = 16;

    Task() = default;

    void take_back_runs(bool only_shorter);
    Steps& all_steps();

    /// The steps before `steps_`. Copies of a long task share these runs, which merge like the
    /// digits of a binary counter, so that a loop of `then` does not take quadratic time.
    std::vector<std::shared_ptr<const Steps>> runs_;
    Steps steps_;
};

} // namespace clsched
