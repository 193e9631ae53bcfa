#pragma once

#include <clsched/detail/argument.hpp>
#include <clsched/detail/count.hpp>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace clsched {
namespace detail {

struct Source;

struct KernelName {
    std::shared_ptr<const Source> source;
    std::string name;
};

struct Step {
    std::shared_ptr<const KernelName> kernel;
    std::vector<Argument> arguments;
};

} // namespace detail

/// Kernels with their arguments, ready to be submitted any number of times. Calling a `Kernel`
/// makes one. It holds copies of its scalars, and the addresses that its arrays had at that call.
class Task {
public:
    /// A task that runs this one's steps and then `next`'s, on one device, with no transfer
    /// between them.
    [[nodiscard]] Task then(const Task& next) const {
        Task result = *this;
        result.steps_.insert(result.steps_.end(), next.steps_.begin(), next.steps_.end());
        return result;
    }

private:
    friend class Kernel;
    friend struct detail::Access;

    Task() = default;
    explicit Task(detail::Step step) { steps_.push_back(std::move(step)); }

    std::vector<detail::Step> steps_;
};

} // namespace clsched
