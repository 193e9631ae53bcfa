#pragma once

#include "device/driver/opencl.hpp"

#include <clsched/devices.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace clsched::device {

/// What a driver says about a device. Read once, so that no later decision needs a driver call.
struct DeviceProperties {
    cl_platform_id platform = nullptr;
    cl_device_id id = nullptr;
    DeviceInfo info;
    std::string platform_version;
    std::string device_version;
    std::string driver_version;
    std::string extensions;
    cl_uint vendor_id = 0;

    bool unified_memory = false;
    /// Its `local` memory is hardware of its own, which marks the architecture of a GPU.
    bool dedicated_local_memory = false;
    std::uint64_t compute_units = 1;
    std::uint64_t address_bits = 0;
    std::uint64_t largest_allocation = 0;
    /// What other programs have left of its memory, if the driver tells.
    std::optional<std::uint64_t> free_memory;
    std::uint64_t local_bytes = 0;
    std::uint64_t constant_bytes = 0;
    std::uint64_t largest_group = 1;
    std::array<std::uint64_t, 3> largest_group_sides{};

    bool has_images = false;
    std::array<std::uint64_t, 2> largest_2d_image{};
    std::array<std::uint64_t, 3> largest_3d_image{};
    std::uint64_t most_image_layers = 0;

    /// Each is empty where the driver does not give it.
    std::string uuid;
    /// AMD's driver gives the bus, slot and function without their domain.
    std::string pci_address;
    std::optional<unsigned> pci_domain;
    /// The index of the device that is the same card on a platform that is preferred.
    std::optional<std::size_t> same_as;
    /// The application's context that a scheduler uses it through. Null for one of its own.
    std::shared_ptr<_cl_context> context;
};

} // namespace clsched::device
