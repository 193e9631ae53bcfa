#pragma once

// Where a batch's arrays go on a device, and the transfers that take them there and back.

#include "device/batch.hpp"
#include "device/driver/pinned.hpp"
#include "device/driver/properties.hpp"
#include "support/bytes.hpp"
#include "support/nofail.hpp"

#include <cstdint>
#include <span>

namespace clsched::device {

/// Staged data moves in pieces of this size, so that host copies overlap the link however large
/// an array is, and staging does not grow with it.
inline constexpr std::uint64_t largest_piece = 4 * mib;

/// One device buffer that a batch needs.
struct Slot {
    enum class Kind : std::uint8_t {
        /// For this batch alone.
        pooled,
        /// Kept on the device for the job's later chunks.
        replica,
        /// The job's own memory, which the device computes on.
        borrowed,
        /// Part of a `Buffer`, which a command has allocated.
        window,
    };

    Kind kind = Kind::pooled;
    std::uint64_t bytes = 0;
    bool constant = false;
    /// These say which array it is, unless it is pooled.
    work::TaskId active{};
    std::size_t array = 0;
    std::byte* host = nullptr;
    bool writable = true;
    plan::AllocationId window{};
};

struct ArrayLocation {
    std::size_t slot = 0;
    /// Where the array's first byte would be in the buffer. Negative for most slices.
    std::int64_t origin = 0;
};

/// Between the job's memory and a transfer's staging.
struct Copy {
    Attempt* attempt = nullptr;
    std::byte* host = nullptr;
    std::uint64_t at = 0;
    std::uint64_t bytes = 0;
    /// Later chunks need it too, so it goes ahead even if this attempt has lost.
    bool replica = false;
    /// It overwrites an input.
    bool in_place = false;
    /// Set for a reduction's upload, which has no `host`: it is this array's identity, from byte
    /// `first` on.
    const work::Array* identity_of = nullptr;
    std::uint64_t first = 0;
};

/// One read or write command.
struct Transfer {
    std::size_t slot = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    /// The driver is given the one copy's host memory, with no staging between.
    bool direct = false;
    /// Into `Layout::copies`.
    std::size_t first_copy = 0;
    std::size_t copy_count = 0;
};

/// A copy on the device, for a slice of a `Buffer` that its steps cannot use where it lies.
struct DeviceCopy {
    struct End {
        std::size_t slot = 0;
        std::uint64_t offset = 0;
    };

    std::size_t attempt = 0;
    End window;
    End own;
    std::uint64_t bytes = 0;
    /// Before the attempt's first step, and after its last.
    bool there = false;
    bool back = false;
};

struct Layout {
    /// `rebases` says for each attempt whether all of its kernels take offsets.
    Layout(Batch& batch, const DeviceProperties& device, const nofail::vector<bool>& rebases);

    [[nodiscard]] std::span<const ArrayLocation> locations_of(std::size_t attempt) const {
        return std::span(locations).subspan(first_location[attempt]);
    }
    [[nodiscard]] std::span<const Copy> copies_of(const Transfer& transfer) const {
        return std::span(copies).subspan(transfer.first_copy, transfer.copy_count);
    }

    nofail::vector<Slot> slots;
    nofail::vector<ArrayLocation> locations;
    nofail::vector<std::size_t> first_location;
    nofail::vector<Copy> copies;
    nofail::vector<Transfer> uploads;
    nofail::vector<Transfer> downloads;
    nofail::vector<DeviceCopy> device_copies;
    /// The pinned memory that direct transfers use.
    nofail::vector<std::shared_ptr<const PinnedBlock>> pins;
};

} // namespace clsched::device
