#pragma once

#include "support/nofail.hpp"

#include <cstddef>
#include <cstdint>
#include <limits>

namespace clsched::plan {

using Seconds = double;
inline constexpr Seconds never = std::numeric_limits<Seconds>::infinity();

enum class JobId : std::uint64_t {};
/// Attempts that go to one device together.
enum class BatchId : std::uint64_t {};
/// Jobs that run the same kernels, and so share builds and speeds.
enum class SequenceId : std::uint64_t {};
/// A position in the scheduler's list of devices.
enum class DeviceId : std::size_t {};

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
