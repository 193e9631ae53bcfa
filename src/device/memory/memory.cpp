#include "device/memory/memory.hpp"

#include "device/driver/quirks.hpp"
#include "device/memory/images.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <bit>

namespace clsched::device {
namespace {

bool is_free(const std::shared_ptr<DeviceBuffer>& buffer) {
    return buffer.use_count() == 1;
}

bool is_kept(const Slot& slot) {
    return slot.kind == Slot::Kind::replica || slot.kind == Slot::Kind::borrowed;
}

std::uint64_t bytes_to_allocate(const Slot& slot) {
    return slot.kind == Slot::Kind::borrowed || slot.kind == Slot::Kind::resident ? 0 : slot.bytes;
}

} // namespace

Memory::Memory(std::shared_ptr<const Context> context, std::uint64_t limit)
    : context_(std::move(context)), limit_(limit) {}

std::optional<std::string> Memory::too_large(std::span<const Slot> slots) const {
    const std::uint64_t largest = context_->properties().largest_allocation;
    std::uint64_t total = 0;
    for (const Slot& slot : slots) {
        total += bytes_to_allocate(slot);
    }
    if (total > limit_) {
        return fmt::format("it needs {} of device memory at once, and the limit is {}",
                           describe_bytes(total), describe_bytes(limit_));
    }
    for (const Slot& slot : slots) {
        if (slot.bytes > largest) {
            return fmt::format("it needs a buffer of {}, and the device's limit for one is {}",
                               describe_bytes(slot.bytes), describe_bytes(largest));
        }
    }
    return std::nullopt;
}

std::optional<Lease> Memory::lease(std::span<const Slot> slots, std::uint64_t budget) {
    budget = std::min(budget, limit_);
    Lease lease(slots.size());
    std::uint64_t missing = 0;
    for (std::size_t i = 0; i < slots.size(); ++i) {
        const auto kept = kept_.find({slots[i].active, slots[i].array});
        if (slots[i].kind == Slot::Kind::resident) {
            lease[i] = resident(slots[i].allocation);
        } else if (slots[i].kind == Slot::Kind::image) {
            lease[i] = find_image(slots[i], lease);
            missing += lease[i] ? 0 : slots[i].bytes;
        } else if (is_kept(slots[i]) && kept != kept_.end()) {
            lease[i] = kept->second;
        } else if (slots[i].kind != Slot::Kind::borrowed) {
            lease[i] = find_free(slots[i], budget);
            missing += lease[i] ? 0 : rounded(slots[i]);
        }
    }
    bool exact = false;
    if (missing > 0 && bytes_in_use() + missing > budget) {
        drop_idle_replicas();
        exact = bytes_in_use() + missing > budget;
    }
    if (exact) {
        if (!clear_the_way(slots, lease)) {
            return std::nullopt;
        }
        check_room_beside_resident(slots, lease);
    } else if (missing > 0) {
        const std::uint64_t wanted =
            std::max(tuning::spare_device_bytes, 3 * (bytes_in_use() + missing));
        free_down_to(std::min(budget, wanted) - missing);
    }
    for (std::size_t i = 0; i < slots.size(); ++i) {
        if (!lease[i]) {
            lease[i] = allocate(slots[i], exact ? slots[i].bytes : rounded(slots[i]));
        }
        if (is_kept(slots[i]) &&
            kept_.emplace(Key{slots[i].active, slots[i].array}, lease[i]).second) {
            lease[i]->filled = false;
        }
    }
    return lease;
}

void Memory::check_room_beside_resident(std::span<const Slot> slots, const Lease& lease) const {
    std::uint64_t needed = allocated();
    std::uint64_t own_resident = 0;
    for (std::size_t i = 0; i < slots.size(); ++i) {
        needed += lease[i] ? 0 : bytes_to_allocate(slots[i]);
        own_resident += slots[i].kind == Slot::Kind::resident ? slots[i].bytes : 0;
    }
    if (needed > limit_ && resident_bytes_ > own_resident) {
        throw Crowded();
    }
    if (needed > limit_ && resident_bytes_ > 0) {
        throw DriverError("the memory limit", CL_MEM_OBJECT_ALLOCATION_FAILURE);
    }
}

/// Alone, a batch may pass the budget, but then it takes no byte more than it needs. False while
/// other batches hold buffers.
bool Memory::clear_the_way(std::span<const Slot> slots, Lease& lease) {
    const auto leased_by_others = [&](const std::shared_ptr<DeviceBuffer>& buffer) {
        const bool kept =
            std::ranges::any_of(kept_, [&](const auto& entry) { return entry.second == buffer; });
        return buffer.use_count() > 1 + (kept ? 1 : 0) + std::ranges::count(lease, buffer);
    };
    if (std::ranges::any_of(pool_, leased_by_others)) {
        return false;
    }
    for (std::size_t i = 0; i < slots.size(); ++i) {
        if (lease[i] && lease[i]->bytes > slots[i].bytes) {
            lease[i] = nullptr;
        }
    }
    trim();
    return true;
}

std::shared_ptr<DeviceBuffer> Memory::find_free(const Slot& slot, std::uint64_t budget) const {
    // A buffer that is far too large is only worth its waste while memory is plentiful.
    std::uint64_t largest = std::max(rounded(slot), std::min(16 * rounded(slot), budget / 64));
    if (slot.constant) {
        largest = std::min(largest, context_->properties().constant_bytes);
    }
    const std::shared_ptr<DeviceBuffer>* best = nullptr;
    for (const std::shared_ptr<DeviceBuffer>& buffer : pool_) {
        if (is_free(buffer) && !buffer->image && buffer->bytes >= slot.bytes &&
            buffer->bytes <= largest) {
            best = &buffer;
            largest = buffer->bytes - 1;
        }
    }
    return best == nullptr ? nullptr : *best;
}

std::shared_ptr<DeviceBuffer> Memory::find_image(const Slot& slot, const Lease& taken) const {
    const auto found =
        std::ranges::find_if(pool_, [&](const std::shared_ptr<DeviceBuffer>& buffer) {
            return buffer->image == *slot.image && std::ranges::count(taken, buffer) == 0;
        });
    return found == pool_.end() ? nullptr : *found;
}

/// Chunks change size all the time, and each new size would otherwise be a new allocation.
std::uint64_t Memory::rounded(const Slot& slot) const {
    if (slot.constant || slot.kind != Slot::Kind::pooled) {
        return slot.bytes;
    }
    const bool plentiful = slot.bytes < std::min(64 * mib, limit_ / 256);
    const std::uint64_t power = std::bit_floor(slot.bytes);
    // The page on top lets a slice of 2^n bytes start anywhere in its alignment.
    const std::uint64_t size =
        plentiful ? std::max(std::bit_ceil(slot.bytes - std::min(slot.bytes, 4 * kib)),
                             std::min(work::small_array, limit_ / 256)) +
                        (4 * kib)
                  : round_up(slot.bytes, std::max<std::uint64_t>(power / 8, 1));
    return std::min(size, context_->properties().largest_allocation);
}

std::shared_ptr<DeviceBuffer> Memory::allocate(const Slot& slot, std::uint64_t bytes) {
    auto buffer = nofail::make_shared<DeviceBuffer>();
    const bool borrowed = slot.kind == Slot::Kind::borrowed;
    buffer->bytes = borrowed ? slot.bytes : bytes;
    if (slot.kind == Slot::Kind::image) {
        buffer->memory = create_image(*context_, *slot.image);
        buffer->image = *slot.image;
        return pool_.emplace_back(std::move(buffer));
    }
    if (!borrowed && quirks::shares_host_memory(context_->properties())) {
        buffer->backing = allocate_pages(bytes);
        if (!buffer->backing) {
            throw DriverError("the host's allocator", CL_OUT_OF_HOST_MEMORY);
        }
    }
    void* host = borrowed ? slot.host : buffer->backing.get();
    cl_mem_flags flags = slot.writable ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    flags |= host != nullptr ? CL_MEM_USE_HOST_PTR : 0;
    buffer->memory =
        create(CLSCHED_CALL(clCreateBuffer), context_->get(), flags, buffer->bytes, host);
    if (!borrowed && slot.kind != Slot::Kind::resident) {
        pool_.push_back(buffer);
    }
    return buffer;
}

std::shared_ptr<DeviceBuffer> Memory::allocate_resident(plan::AllocationId id,
                                                        std::uint64_t bytes) {
    const auto [entry, is_new] = resident_.try_emplace(id, Resident{bytes, nullptr});
    resident_bytes_ += is_new ? bytes : 0;
    if (allocated() > limit_) {
        trim();
    }
    if (resident_bytes_ > limit_) {
        throw DriverError("the memory limit", CL_MEM_OBJECT_ALLOCATION_FAILURE);
    }
    if (allocated() <= limit_) {
        entry->second.buffer = allocate({.kind = Slot::Kind::resident, .bytes = bytes}, bytes);
    }
    return entry->second.buffer;
}

void Memory::free_resident(plan::AllocationId id) {
    resident_bytes_ -= resident_.extract(id).mapped().bytes;
}

void Memory::forget(work::TaskId active) {
    kept_.erase(kept_.lower_bound({active, 0}), kept_.upper_bound({active, SIZE_MAX}));
    for (const std::shared_ptr<DeviceBuffer>& buffer : pool_) {
        if (buffer->loaded && buffer->loaded->first == active) {
            buffer->loaded.reset();
        }
    }
}

void Memory::trim() {
    drop_idle_replicas();
    free_down_to(0);
}

void Memory::drop_idle_replicas() {
    // Its two owners are this map and the pool.
    std::erase_if(kept_, [&](const auto& entry) {
        return entry.second.use_count() == 2 && std::ranges::count(pool_, entry.second) == 1;
    });
}

void Memory::free_down_to(std::uint64_t bytes) {
    std::uint64_t held = allocated();
    std::erase_if(pool_, [&](const std::shared_ptr<DeviceBuffer>& buffer) {
        const bool goes = held > bytes && is_free(buffer);
        held -= goes ? buffer->bytes : 0;
        return goes;
    });
}

std::uint64_t Memory::allocated() const {
    std::uint64_t bytes = resident_bytes_;
    for (const std::shared_ptr<DeviceBuffer>& buffer : pool_) {
        bytes += buffer->bytes;
    }
    return bytes;
}

std::uint64_t Memory::bytes_in_use() const {
    std::uint64_t bytes = resident_bytes_;
    for (const std::shared_ptr<DeviceBuffer>& buffer : pool_) {
        bytes += is_free(buffer) ? 0 : buffer->bytes;
    }
    return bytes;
}

} // namespace clsched::device
