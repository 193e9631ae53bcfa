#include "runtime/tables/device_choices.hpp"

#include "device/driver/selection.hpp"
#include "runtime/host/host.hpp"
#include "work/source.hpp"

#include <fmt/core.h>

namespace clsched::runtime {

DeviceChoices::DeviceChoices(const Configuration& configuration, plan::CostModel& costs)
    : configuration_(configuration), costs_(costs) {
    plan::DeviceSet threads;
    while (threads.size() < Host::step_threads()) {
        threads.push_back(plan::DeviceId{configuration.devices.size() + threads.size()});
    }
    host_only_ = {costs.intern({}), costs.intern(std::move(threads))};
    while (singles_.size() < configuration.devices.size()) {
        const plan::DeviceSet* alone = costs.intern({plan::DeviceId{singles_.size()}});
        singles_.push_back({alone, alone});
    }
}

const DeviceChoice& DeviceChoices::choose(const Filter& filter, const work::Phases& phases) {
    const DeviceChoice& choice = choose(filter);
    const std::vector<device::DeviceProperties>& all = configuration_.devices;
    for (const work::Phase& phase : phases) {
        if (phase.place == work::Phase::Place::device && !phase.silent && choice.devices->empty()) {
            throw Error(
                errc::no_device,
                fmt::format("{} has no twin for the host, and {}", phase.steps.front().kernel->name,
                            all.empty() ? configuration_.why_no_devices
                                        : device::explain_no_match(all, {}, filter.text())));
        }
    }
    return choice;
}

const DeviceChoice& DeviceChoices::choose(const Filter& filter) {
    if (const auto known = known_.find(filter.text()); known != known_.end()) {
        return known->second;
    }
    const std::vector<device::DeviceProperties>& all = configuration_.devices;
    plan::DeviceSet devices;
    for (const std::size_t position : device::select(all, filter.text())) {
        devices.push_back(plan::DeviceId{position});
    }
    plan::DeviceSet with_host = devices;
    if (device::selects_host(all, configuration_.options.devices.text()) &&
        device::selects_host(all, filter.text())) {
        with_host.insert(with_host.end(), host_only_.with_host->begin(),
                         host_only_.with_host->end());
    }
    if (with_host.empty()) {
        throw Error(errc::no_device, "among this scheduler's devices, " +
                                         device::explain_no_match(all, {}, filter.text()));
    }
    return known_[filter.text()] = {costs_.intern(std::move(devices)),
                                    costs_.intern(std::move(with_host))};
}

} // namespace clsched::runtime
