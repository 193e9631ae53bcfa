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

Task make_task(Step step);

} // namespace detail

/// Steps with their arguments, ready to be submitted any number of times. Calling a `Kernel`, a
/// `HostStep` or a `LibraryStep` makes one. It holds copies of its scalars, and the addresses that
/// its arrays had at that call.
class Task {
public:
    /// A task that runs this one's steps and then `next`'s, on one device, with no transfer
    /// between them. Around a host step, the data passes through the host.
    [[nodiscard]] Task then(const Task& next) const {
        Task result = *this;
        Task added = next;
        for (detail::Step& step : added.all_steps()) {
            result.steps_.push_back(std::move(step));
        }
        if (result.steps_.size() >= least_shared_steps) {
            result.take_back_runs(true);
            result.runs_.push_back(std::make_shared<const Steps>(std::exchange(result.steps_, {})));
        }
        return result;
    }

    /// The same, with `range` in place of the job's for each step that has none yet. Only for
    /// `submit`.
    [[nodiscard]] Task over(const Range& range) const {
        Task result = *this;
        const auto shared = std::make_shared<const Range>(range);
        for (detail::Step& step : result.all_steps()) {
            step.range = step.range ? step.range : shared;
        }
        return result;
    }

private:
    friend Task detail::make_task(detail::Step step);
    friend struct detail::Access;

    using Steps = std::vector<detail::Step>;

    static constexpr std::size_t least_shared_steps = 16;

    Task() = default;

    void take_back_runs(bool only_shorter) {
        for (; !runs_.empty() && (!only_shorter || runs_.back()->size() <= steps_.size());
             runs_.pop_back()) {
            steps_.insert(steps_.begin(), runs_.back()->begin(), runs_.back()->end());
        }
    }

    Steps& all_steps() {
        take_back_runs(false);
        return steps_;
    }

    /// The steps before `steps_`. Copies of a long task share these runs, which merge like the
    /// digits of a binary counter, so that a loop of `then` does not take quadratic time.
    std::vector<std::shared_ptr<const Steps>> runs_;
    Steps steps_;
};

inline Task detail::make_task(Step step) {
    Task task;
    task.steps_.push_back(std::move(step));
    return task;
}

} // namespace clsched
