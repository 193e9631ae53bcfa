#include "runtime/plan_cache.hpp"

#include "device/build/prelude.hpp"
#include "device/driver/pinned.hpp"
#include "work/source.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>

namespace clsched::runtime {
namespace {

std::size_t hash_of_kernels(const Call& call) {
    std::size_t hash = 0;
    for (const detail::Step& step : call.steps) {
        const device::Variant variant = device::variant_for(step, call.range);
        boost::hash_combine(hash, step.kernel->source->hash);
        boost::hash_combine(hash, std::hash<std::string>{}(step.kernel->name));
        boost::hash_combine(hash, variant.dimensions);
        boost::hash_combine(hash, (2 * variant.split_axis) + (variant.finds_changes ? 1 : 0));
        boost::hash_combine(hash, static_cast<int>(variant.packing));
    }
    return hash;
}

void find_pinned_blocks(work::BoundTask& task) {
    for (work::Array& array : task.arrays) {
        if (array.host != nullptr && !array.reduction && !array.is_appended() &&
            !array.is_resident() && array.bytes() > work::small_array) {
            const auto block = device::find_pinned(array.host, array.bytes());
            array.pinned = block;
            array.pinned_users = block ? block->users : nullptr;
        }
    }
}

} // namespace

std::shared_ptr<work::ActiveTask> PlanCache::bind(const Call& call,
                                                  const std::shared_ptr<const Kernels>& kernels) {
    const std::size_t hash = hash_of_kernels(call);
    const std::shared_ptr<const Slot> slot = find(hash);
    return slot && slot->kernels == kernels ? bind(call, *slot)
                                            : bind(call, Slot{hash, kernels, {}});
}

BoundCall PlanCache::try_bind(const Call& call) {
    const std::shared_ptr<const Slot> slot = find(hash_of_kernels(call));
    if (!slot || slot->kernels->size() != call.steps.size()) {
        return {};
    }
    try {
        return {slot->kernels, bind(call, *slot)};
    } catch (const std::exception&) {
        // The error is reported once the kernels are certain.
        return {};
    }
}

std::shared_ptr<const PlanCache::Slot> PlanCache::find(std::size_t hash) {
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<const Slot>& slot = slots_.at(hash % slots_.size());
    return slot && slot->hash == hash ? slot : nullptr;
}

std::shared_ptr<work::ActiveTask> PlanCache::bind(const Call& call, const Slot& slot) {
    std::optional<work::CallShape> shape = work::shape_of(call.range, call.steps, call.split);
    for (const std::shared_ptr<const Plan>& plan : slot.plans) {
        if (plan->shape == shape) {
            auto active = nofail::make_shared<work::ActiveTask>(plan->task);
            work::rebind(active->task, call.steps);
            find_pinned_blocks(active->task);
            return active;
        }
    }
    auto active = nofail::make_shared<work::ActiveTask>(
        work::bind(call.range, call.steps, call.split, *slot.kernels, limits_));
    Slot next{slot.hash, slot.kernels, {}};
    if (shape) {
        const auto plan = nofail::make_shared<Plan>(Plan{std::move(*shape), active->task});
        for (work::Step& step : plan->task.steps) {
            // The application's code must not outlive its job.
            step.code = nullptr;
        }
        next.plans.push_back(plan);
    }
    const std::size_t kept =
        std::min(slot.plans.size(), tuning::shapes_remembered - next.plans.size());
    std::copy_n(slot.plans.begin(), kept, std::back_inserter(next.plans));
    std::shared_ptr<const Slot> other = nofail::make_shared<Slot>(std::move(next));
    {
        const std::scoped_lock lock(mutex_);
        slots_.at(slot.hash % slots_.size()).swap(other);
    }
    find_pinned_blocks(active->task);
    return active;
}

} // namespace clsched::runtime
