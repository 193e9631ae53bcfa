#pragma once

// Where a batch's arrays go on a device, and the transfers that take them there and back.

#include "device/batch.hpp"
#include "device/driver/pinned.hpp"
#include "device/driver/properties.hpp"
#include "device/memory/copying.hpp"
#include "device/memory/fusion.hpp"
#include "support/nofail.hpp"
#include "support/tuning.hpp"

#include <cstdint>
#include <span>

namespace clsched::device {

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
        resident,
        /// Only one queue's commands use it, in order, so any number of batches may have it.
        image,
    };

    Kind kind = Kind::pooled;
    std::uint64_t bytes = 0;
    bool constant = false;
    /// These say which array it is, unless it is pooled.
    work::TaskId active{};
    std::size_t array = 0;
    std::byte* host = nullptr;
    bool writable = true;
    plan::AllocationId allocation{};
    const work::Image* image = nullptr;
};

struct ArrayLocation {
    static constexpr std::size_t unplaced = SIZE_MAX;
    /// An empty array is a null pointer.
    static constexpr std::size_t null = SIZE_MAX - 1;

    std::size_t slot = unplaced;
    /// Where the array's first byte would be in the buffer. Negative for most slices.
    std::int64_t origin = 0;
};

/// A run of one slot's bytes that is uploaded or downloaded.
struct Extent {
    std::size_t slot = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    /// The driver is given the one copy's host memory, with no staging between.
    bool direct = false;
    /// Into `Layout::copies`.
    std::size_t first_copy = 0;
    std::size_t copy_count = 0;
    /// As in `Transfer::Part`.
    std::uint64_t rows = 1;
    std::uint64_t pitch = 0;
};

/// A copy on the device, for a slice of a `Buffer` that its steps cannot use where it lies.
struct DeviceCopy {
    struct End {
        std::size_t slot = 0;
        std::uint64_t offset = 0;
    };

    std::size_t attempt = 0;
    End resident;
    End own;
    std::uint64_t bytes = 0;
    /// Before the attempt's first step, and after its last.
    bool there = false;
    bool back = false;
    /// `bytes` repeat this often, at the same distance in both.
    std::uint64_t rows = 1;
    std::uint64_t pitch = 0;
};

/// A result whose size only the device knows, so that its count must come down first.
struct CountedResult {
    std::size_t attempt = 0;
    /// Into the task's arrays, and the attempt's partials.
    std::size_t array = 0;
    std::size_t partial = 0;
    /// Where the elements start, and the counter lies.
    DeviceCopy::End elements;
    DeviceCopy::End counter;
    std::size_t counter_bytes = 0;
    std::array<std::byte, sizeof(std::uint64_t)> count{};

    /// For a shared array: the slot of what it held before the attempt, and whether that must first
    /// be made a copy of it.
    std::size_t before = 0;
    bool needs_snapshot = false;
};

/// How a batch's results reach their jobs' memory. With all of these false they are held in staging
/// until the batch has succeeded, so that a failure spoils nothing.
struct ResultRoute {
    /// The device computes on a job's own memory.
    bool borrowed = false;
    /// The device downloads straight into a job's pinned memory.
    bool direct = false;
    /// The results are too large to hold, so they are copied as they come.
    bool flowing = false;
    /// Either of the last two overwrites an input.
    bool overwrites_input = false;
};

/// What the kernels of each of a batch's attempts can do.
struct Abilities {
    /// All of them take offsets.
    nofail::vector<bool> rebase;
    /// It may be empty.
    nofail::vector<bool> fuse;
};

struct Layout {
    Layout(Batch& batch, const DeviceProperties& device, const Abilities& kernels);

    [[nodiscard]] std::span<const ArrayLocation> locations_of(std::size_t attempt) const {
        return std::span(locations).subspan(first_location[attempt]);
    }
    [[nodiscard]] std::span<const Copy> copies_of(const Extent& extent) const {
        return std::span(copies).subspan(extent.first_copy, extent.copy_count);
    }

    /// The slot of one of the task's images.
    [[nodiscard]] std::size_t image_slot(std::size_t attempt, std::size_t image) const {
        return image_slots[first_image[attempt] + image];
    }
    /// Once `count_downloads` have arrived: adds those results to `downloads`. Throws
    /// `std::bad_alloc`.
    void size_counted_results(Batch& batch);

    /// The device memory that the batch needs besides its Buffers'. It is never zero.
    [[nodiscard]] std::uint64_t transient_bytes() const;

    nofail::vector<Slot> slots;
    nofail::vector<ArrayLocation> locations;
    nofail::vector<std::size_t> first_location;
    nofail::vector<Copy> copies;
    nofail::vector<Extent> uploads;
    nofail::vector<Extent> downloads;
    nofail::vector<DeviceCopy> device_copies;
    nofail::vector<CountedResult> counted;
    nofail::vector<Extent> count_downloads;
    /// Both are empty if no task has images.
    nofail::vector<std::size_t> image_slots;
    nofail::vector<std::size_t> first_image;
    nofail::vector<Fusion> fusions;
    /// Theirs. It is uploaded to the start of the packed slot, which is the last.
    nofail::vector<std::byte> table;
    ResultRoute results;
    /// The pinned memory that direct transfers use.
    nofail::vector<std::shared_ptr<const PinnedBlock>> pins;
};

} // namespace clsched::device
