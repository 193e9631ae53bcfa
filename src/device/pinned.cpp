#include "device/pinned.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace clsched::device {
namespace {

struct Registry {
    std::mutex mutex;
    std::map<const std::byte*, std::shared_ptr<const PinnedBlock>> blocks;
};

Registry& registry() {
    // Never destroyed, because a pinned_vector may have static lifetime.
    static auto* const all = new Registry;
    return *all;
}

void unregister(void* data) {
    // Declared first, so that the driver is called after the lock is released.
    decltype(Registry::blocks)::node_type block;
    const std::scoped_lock lock(registry().mutex);
    block = registry().blocks.extract(static_cast<const std::byte*>(data));
}

} // namespace

PinnedBlock::PinnedBlock(std::shared_ptr<const Context> context, std::size_t bytes)
    : context_(std::move(context)), size_(std::max<std::size_t>(bytes, 1)) {
    if (context_) {
        buffer_.reset(clCreateBuffer(context_->get(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                     size_, nullptr, nullptr));
    }
    if (buffer_) {
        data_ = static_cast<std::byte*>(
            clEnqueueMapBuffer(context_->side_queue(), buffer_.get(), CL_TRUE,
                               CL_MAP_READ | CL_MAP_WRITE, 0, size_, 0, nullptr, nullptr, nullptr));
    }
    if (data_ == nullptr) {
        buffer_ = nullptr;
        context_ = nullptr;
        ordinary_ = allocate_pages(size_);
        data_ = ordinary_.get();
    }
    if (data_ == nullptr) {
        throw std::bad_alloc();
    }
}

PinnedBlock::~PinnedBlock() {
    if (buffer_) {
        // Not waited for: the device may be dead. The driver frees the buffer after the unmap.
        clEnqueueUnmapMemObject(context_->side_queue(), buffer_.get(), data_, 0, nullptr, nullptr);
        clFlush(context_->side_queue());
    }
}

bool PinnedBlock::is_pinned_for(const Facts& device) const {
    return context_ && context_->facts().platform == device.platform;
}

std::shared_ptr<void> allocate_pinned(std::shared_ptr<const Context> context, std::size_t bytes) {
    const auto block = std::make_shared<const PinnedBlock>(std::move(context), bytes);
    std::shared_ptr<void> handle(block->data(), unregister);
    const std::scoped_lock lock(registry().mutex);
    registry().blocks.emplace(block->data(), block);
    return handle;
}

std::shared_ptr<const PinnedBlock> find_pinned(const std::byte* data, std::size_t bytes) {
    const std::scoped_lock lock(registry().mutex);
    const auto after = registry().blocks.upper_bound(data);
    if (after == registry().blocks.begin()) {
        return nullptr;
    }
    const auto& [start, block] = *std::prev(after);
    return std::less_equal{}(data + bytes, start + block->size()) ? block : nullptr;
}

} // namespace clsched::device
