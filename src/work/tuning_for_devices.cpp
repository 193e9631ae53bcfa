#include "work/tuning_for_devices.hpp"

#include <algorithm>

namespace clsched::detail {

std::shared_ptr<const Source> Tuning::source_for(const DeviceInfo& device) {
    std::unique_lock lock(mutex_);
    if (const auto known = sources_.find({device.index}); known != sources_.end()) {
        return known->second;
    }
    lock.unlock();
    auto own = std::make_shared<const Source>(work::assemble(main_, function_(device)));
    lock.lock();
    return sources_.try_emplace({device.index}, std::move(own)).first->second;
}

std::shared_ptr<const Source> Tuning::source_for(std::span<const DeviceInfo> devices) {
    std::vector<std::size_t> indices(devices.size());
    std::ranges::transform(devices, indices.begin(), &DeviceInfo::index);
    std::unique_lock lock(mutex_);
    if (const auto known = sources_.find(indices); known != sources_.end()) {
        return known->second;
    }
    lock.unlock();

    std::map<std::size_t, std::shared_ptr<const Source>> each;
    std::string options;
    for (const DeviceInfo& device : devices) {
        options += (each[device.index] = source_for(device))->options + ' ';
    }
    const auto all = [&](const auto& test) {
        return std::ranges::all_of(each, [&](const auto& own) { return test(*own.second); });
    };
    std::shared_ptr<const Source> found = each.empty() ? nullptr : each.begin()->second;
    if (!found || !all([&](const Source& own) { return own.options == found->options; })) {
        // With every device's macros, its survey covers every branch.
        Source any = work::assemble(main_, options);
        if (!all([&](const Source& own) { return own.files == any.files; })) {
            any.survey = {};
            for (const auto& [index, own] : each) {
                std::ranges::copy(own->variables, std::back_inserter(any.variables));
            }
        }
        any.interchangeable = false;
        any.for_device = std::move(each);
        found = std::make_shared<const Source>(std::move(any));
    }
    lock.lock();
    return sources_.try_emplace(std::move(indices), std::move(found)).first->second;
}

} // namespace clsched::detail
