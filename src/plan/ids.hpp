#pragma once

#include "region/region.hpp"
#include "support/nofail.hpp"

#include <cstddef>
#include <cstdint>
#include <limits>

namespace clsched::plan {

using region::DataId;
using region::Footprint;
using region::Footprints;
using region::Region;
using region::Regions;

using Seconds = double;
inline constexpr Seconds never = std::numeric_limits<Seconds>::infinity();

enum class JobId : std::uint64_t {};
/// Commands are numbered in the order in which they are planned.
enum class CommandId : std::uint64_t {};
/// Batches share those numbers, since the `CommandGraph` orders them with the `Command`s.
using BatchId = CommandId;
enum class AllocationId : std::uint64_t {};
/// Jobs that run the same kernels, and so share builds and speeds.
enum class SequenceId : std::uint64_t {};
/// A position in the scheduler's list of devices.
enum class DeviceId : std::size_t {};

/// Where all host threads find their data.
inline constexpr DeviceId host_memory{SIZE_MAX};

constexpr std::size_t index(DeviceId device) {
    return static_cast<std::size_t>(device);
}

template <class T>
class PerDevice : public nofail::vector<T> {
public:
    using nofail::vector<T>::vector;

    T& operator[](DeviceId device) { return this->data()[index(device)]; }
    const T& operator[](DeviceId device) const { return this->data()[index(device)]; }
};

/// In ascending order.
using DeviceSet = nofail::vector<DeviceId>;

} // namespace clsched::plan
