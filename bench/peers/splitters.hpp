#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace bench {

enum class Dealing : std::uint8_t { evenly, first_come };

/// Runs the kernel `advance` over `x`, `steps` times, in equal chunks on all devices, the way it is
/// done by hand: three queues a device, and two chunks in flight. Returns the time without builds.
double split_by_hand(std::vector<std::uint32_t>& x, std::size_t chunks, std::size_t steps,
                     Dealing dealing);

} // namespace bench
