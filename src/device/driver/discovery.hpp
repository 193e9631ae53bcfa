#pragma once

#include "device/driver/properties.hpp"

#include <string>
#include <vector>

namespace clsched::device {

struct Skipped {
    /// A platform or a device.
    std::string name;
    std::string reason;
};

struct Inventory {
    /// In the order of their indices: one for each card, then the cards' other appearances.
    std::vector<DeviceProperties> devices;
    std::vector<Skipped> skipped;
};

/// Asks every platform for its devices. One that fails does not hide the others. Thread-safe.
Inventory discover();

/// Of `quirks::hangs_when_disconnected`, and false for any other device. It never blocks.
bool is_disconnected(const DeviceProperties& device);
inline constexpr const char* after_fork =
    "this process is a fork of one that had used OpenCL, which drivers do not survive; fork before "
    "any use of OpenCL, or start workers as new programs, with exec or spawn";

inline constexpr const char* disconnected =
    "the connection to a server is lost, which ends the session on all of them";

} // namespace clsched::device
