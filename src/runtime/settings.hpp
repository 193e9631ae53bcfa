#pragma once

// What the options and a device's properties come to.

#include "device/driver/properties.hpp"
#include "device/execution/resources.hpp"
#include "plan/specs.hpp"
#include "work/binding.hpp"

#include <clsched/options.hpp>

#include <span>
#include <vector>

namespace clsched::runtime {

/// Applies the environment. Throws `Error` for a value out of range.
Options resolve(Options options);

/// If there are none it says why, and throws that as an `Error` unless the host is allowed.
std::vector<device::DeviceProperties> choose_devices(const Options& options, std::string& why_none);

/// The most bytes to allocate on the device.
std::uint64_t memory_of(const device::DeviceProperties& device, const Options& options);
device::Settings settings_for(const device::DeviceProperties& device, const Options& options);
/// The host's threads follow the devices.
std::vector<plan::DeviceSpec> specs_for(std::span<const device::DeviceProperties> devices,
                                        const Options& options);
work::CommonLimits common_limits(std::span<const device::DeviceProperties> devices,
                                 const Options& options);

/// Marks the arrays that `device`, the job's only one, may compute on where they are.
void borrow_where_safe(work::BoundTask& task, const device::DeviceProperties& device,
                       const Options& options, std::size_t alignment);

} // namespace clsched::runtime
