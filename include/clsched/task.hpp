#pragma once

#include <clsched/detail/argument.hpp>
#include <clsched/detail/count.hpp>
#include <clsched/range.hpp>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace clsched {

class Task;

namespace detail {

struct Code;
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
};

Task make_task(Step step);

} // namespace detail

/// Steps with their arguments, ready to be submitted any number of times. Calling a `Kernel`, a
/// `HostStep` or a `LibraryStep` makes one. It holds copies of its scalars, and the addresses that
/// its arrays had at that call.
class Task {
public:
    /// A task that runs this one's steps and then `next`'s, on one device, with no transfer
    /// between them. Around a host step, the data passes through the host.
    [[nodiscard]] Task then(const Task& next) const& { return Task(*this).then(next); }

    /// The same, without copying this task's steps: `task = std::move(task).then(step)`.
    [[nodiscard]] Task then(const Task& next) && {
        // Copied first, since `next` may be this very task.
        std::vector<detail::Step> added = next.steps_;
        for (detail::Step& step : added) {
            steps_.push_back(std::move(step));
        }
        return std::move(*this);
    }

    /// The same, with `range` in place of the job's for each step that has none yet. Only for
    /// `submit`.
    [[nodiscard]] Task over(const Range& range) const {
        Task result = *this;
        const auto shared = std::make_shared<const Range>(range);
        for (detail::Step& step : result.steps_) {
            step.range = step.range ? step.range : shared;
        }
        return result;
    }

private:
    friend Task detail::make_task(detail::Step step);
    friend struct detail::Access;

    Task() = default;

    std::vector<detail::Step> steps_;
};

inline Task detail::make_task(Step step) {
    Task task;
    task.steps_.push_back(std::move(step));
    return task;
}

} // namespace clsched
