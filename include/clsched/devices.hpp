#pragma once

#include <clsched/detail/export.hpp>
#include <clsched/filter.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clsched {

enum class DeviceType { gpu, cpu, accelerator };

/// The word that a filter uses for `type`.
CLSCHED_API std::string_view to_string(DeviceType type) noexcept;

struct DeviceInfo {
    /// What a filter calls this device. It is the same under every filter.
    std::size_t index = 0;
    std::string name;
    std::string vendor;
    std::string platform;
    DeviceType type = DeviceType::gpu;
    std::uint64_t memory_bytes = 0;
};

/// The usable devices that match `filter`, which may be none. Thread-safe.
CLSCHED_API std::vector<DeviceInfo> devices(const Filter& filter = "all");

} // namespace clsched
