#pragma once

#include "device/driver/discovery.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace clsched::device {

/// The positions of the devices that `filter` chooses. Of a card's appearances on several
/// platforms only the first that matches is chosen, so naming a platform picks that one.
std::vector<std::size_t> select(std::span<const DeviceProperties> devices, std::string_view text);

/// Whether `filter` lets host threads run kernels' twins.
bool selects_host(std::span<const DeviceProperties> devices, std::string_view filter);

/// `filter`, or if that is empty `CLSCHED_DEVICES`.
std::string filter_or_environment(const std::string& filter);

/// Why `filter` chose none of `devices`, and what to do about it.
std::string explain_no_match(std::span<const DeviceProperties> devices,
                             std::span<const Skipped> skipped, std::string_view filter);

/// Such as "device 1 (NVIDIA H100)".
std::string describe(const DeviceInfo& device);

} // namespace clsched::device
