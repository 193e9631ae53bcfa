#pragma once

#include <clsched/detail/export.hpp>
#include <clsched/filter.hpp>
#include <clsched/handle.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clsched {

enum class DeviceType { gpu, cpu, accelerator };

/// The word that a filter uses for `type`.
CLSCHED_API std::string_view to_string(DeviceType type) noexcept;

/// New members are only ever appended.
struct DeviceInfo {
    /// What a filter calls this device. It is the same under every filter.
    std::size_t index = 0;
    std::string name;
    std::string vendor;
    std::string platform;
    DeviceType type = DeviceType::gpu;
    std::uint64_t memory_bytes = 0;
    std::uint64_t compute_units = 0;
    /// The most work-items in a work-group.
    std::uint64_t largest_group = 0;
    std::uint64_t local_bytes = 0;
    std::uint64_t largest_allocation = 0;
    // NOLINTBEGIN(readability-redundant-member-init): lets initialisers leave them out.
    std::string driver_version{};
    /// Separated by spaces.
    std::string extensions{};
    // NOLINTEND(readability-redundant-member-init)
    /// Its `cl_device_id`.
    _cl_device_id* id = nullptr;

    [[nodiscard]] bool has(std::string_view extension) const {
        return !extension.empty() &&
               (' ' + extensions + ' ').find(' ' + std::string(extension) + ' ') !=
                   std::string::npos;
    }
};

/// The usable devices that match `filter`, which may be none. Thread-safe.
CLSCHED_API std::vector<DeviceInfo> devices(const Filter& filter = "all");

} // namespace clsched
