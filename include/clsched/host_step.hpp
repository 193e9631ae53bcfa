#pragma once

#include <clsched/detail/code.hpp>
#include <clsched/task.hpp>

#include <memory>
#include <utility>

namespace clsched {

/// A C++ function that is called like a `Kernel`, and runs on the scheduler's host threads in the
/// order that its data demands. Copies share the function, which several threads may be running.
///
/// The function takes a `Chunk`, if it wants one, and then the call's arguments: a copy of each
/// value, and a `std::span` over all of each array, of which a chunk may touch only its slice.
/// It runs at most once for each index. If it throws, the job fails with that exception.
template <class Function>
class HostStep {
public:
    explicit HostStep(Function function)
        : function_(std::make_shared<Function>(std::move(function))) {}

    template <detail::FunctionArgument... Arguments>
    [[nodiscard]] Task operator()(Arguments&&... arguments) const {
        // By type, so that a step which is made anew for each task is still one kind of work.
        static const std::shared_ptr<const detail::KernelName> name = detail::name_host_step();
        return detail::make_task({name,
                                  {detail::to_place(arguments)...},
                                  detail::make_host_code(function_, arguments...),
                                  nullptr});
    }

private:
    std::shared_ptr<Function> function_;
};

} // namespace clsched
