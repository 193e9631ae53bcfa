#pragma once

#include "plan/cost/cost_model.hpp"
#include "runtime/configuration.hpp"
#include "work/phases.hpp"

#include <string>
#include <unordered_map>

namespace clsched::runtime {

/// What a filter leaves.
struct DeviceChoice {
    const plan::DeviceSet* devices = nullptr;
    /// The same devices, and the host's threads if the filter allows twins.
    const plan::DeviceSet* with_host = nullptr;
};

/// Turns jobs' filters into sets of devices, once for each text.
class DeviceChoices {
public:
    DeviceChoices(const Configuration& configuration, plan::CostModel& costs);

    /// Throws `Error` if the filter leaves one of the phases nowhere to run.
    const DeviceChoice& choose(const Filter& filter, const work::Phases& phases);
    [[nodiscard]] const DeviceChoice& host_only() const { return host_only_; }
    [[nodiscard]] const DeviceChoice& only(plan::DeviceId device) const {
        return singles_[plan::index(device)];
    }

private:
    const DeviceChoice& choose(const Filter& filter);

    const Configuration& configuration_;
    plan::CostModel& costs_;
    DeviceChoice host_only_;
    std::vector<DeviceChoice> singles_;
    std::unordered_map<std::string, DeviceChoice> known_;
};

} // namespace clsched::runtime
