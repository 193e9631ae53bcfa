#pragma once

#include "device/driver/properties.hpp"
#include "device/execution/resources.hpp"
#include "inference/machine.hpp"
#include "plan/specs.hpp"
#include "work/binding.hpp"

#include <clsched/options.hpp>

#include <string>
#include <vector>

namespace clsched::runtime {

/// A scheduler's options and devices, which never change.
struct Configuration {
    /// The planner numbers the host's threads after the devices.
    [[nodiscard]] bool is_host(plan::DeviceId device) const {
        return plan::index(device) >= devices.size();
    }
    [[nodiscard]] const device::DeviceProperties& operator[](plan::DeviceId device) const {
        return devices[plan::index(device)];
    }
    [[nodiscard]] std::string describe(plan::DeviceId device) const;

    Options options;
    std::string why_no_devices;
    std::vector<device::DeviceProperties> devices;
    work::CommonLimits limits;
    /// `Options::contexts`, retained.
    std::vector<std::shared_ptr<_cl_context>> contexts;
};

/// Applies the environment and finds the devices. Throws `Error` for an option out of range, and
/// if there is neither a device nor leave to use the host.
Configuration configure(Options options);

/// The most bytes to allocate on the device.
std::uint64_t memory_of(const device::DeviceProperties& device, const Options& options);
device::Settings settings_for(const device::DeviceProperties& device, const Options& options);
std::vector<plan::DeviceSpec> specs_for(const Configuration& configuration);
inference::Machine machine_of(const Configuration& configuration);

/// Marks the arrays that `device`, the job's only one, may compute on where they are.
void borrow_where_safe(work::BoundTask& task, work::Steps steps,
                       const device::DeviceProperties& device, const Options& options);

} // namespace clsched::runtime
