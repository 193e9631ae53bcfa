#pragma once

#include "device/driver/context.hpp"
#include "support/bytes.hpp"

#include <atomic>
#include <cstddef>
#include <memory>

namespace clsched::device {

/// Host memory that a driver has pinned, so that transfers of it overlap other work.
class PinnedBlock {
public:
    /// Ordinary memory if `context` is null or its driver has no more to pin, which is slower but
    /// as correct. Throws `std::bad_alloc` if the host has none either.
    PinnedBlock(std::shared_ptr<const Context> context, std::size_t bytes);
    /// Pins the application's memory in place, if the driver will.
    PinnedBlock(std::shared_ptr<const Context> context, std::byte* data, std::size_t bytes);
    PinnedBlock(const PinnedBlock&) = delete;
    PinnedBlock& operator=(const PinnedBlock&) = delete;
    ~PinnedBlock();

    [[nodiscard]] std::byte* data() const { return data_; }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool is_pinned_for(const DeviceProperties& device) const;

    /// A driver that has been given up holds it, and will never be heard to let go.
    mutable std::atomic<bool> written_off = false;
    /// Its `Pin` is waiting for the last transfer to end, so no other may begin.
    mutable std::atomic<bool> released = false;
    /// Each job that may yet transfer it has a share.
    const std::shared_ptr<const void> users = std::make_shared<char>();

private:
    std::shared_ptr<const Context> context_;
    Owned<cl_mem> buffer_;
    Pages ordinary_;
    std::byte* data_ = nullptr;
    std::size_t size_ = 0;
    bool mapped_ = false;
    /// Of `quirks::pins_through_shared_memory`.
    std::shared_ptr<void> shared_;
};

/// A block for the application, which `find_pinned` knows for as long as the result lives.
std::shared_ptr<void> allocate_pinned(std::shared_ptr<const Context> context, std::size_t bytes);

/// The same for memory that the application owns. Dropping the result waits until no job or driver
/// uses the block. On a thread of the library, which those jobs may need, it only waits for the
/// transfers under way, and later ones are staged. Null if the memory cannot be pinned, or already
/// is.
std::shared_ptr<void> pin_in_place(std::shared_ptr<const Context> context, std::byte* data,
                                   std::size_t bytes, std::shared_ptr<const void> owner);

/// The application's block that holds all of these bytes, if any. Thread-safe.
std::shared_ptr<const PinnedBlock> find_pinned(const std::byte* data, std::size_t bytes);

} // namespace clsched::device
