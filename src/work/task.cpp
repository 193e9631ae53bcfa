// Out of line, since copying steps instantiates much that every includer would have to compile.

#include <clsched/task.hpp>

namespace clsched {

Task Task::then(const Task& next) const {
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

Task Task::over(const Range& range) const {
    Task result = *this;
    const auto shared = std::make_shared<const Range>(range);
    for (detail::Step& step : result.all_steps()) {
        step.range = step.range ? step.range : shared;
    }
    return result;
}

void Task::take_back_runs(bool only_shorter) {
    for (; !runs_.empty() && (!only_shorter || runs_.back()->size() <= steps_.size());
         runs_.pop_back()) {
        steps_.insert(steps_.begin(), runs_.back()->begin(), runs_.back()->end());
    }
}

Task::Steps& Task::all_steps() {
    take_back_runs(false);
    return steps_;
}

Task detail::make_task(Step step) {
    Task task;
    task.steps_.push_back(std::move(step));
    return task;
}

} // namespace clsched
